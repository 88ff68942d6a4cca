"""A made-up framework, which shows all that a new one has to provide."""

from typing import ClassVar

from porter.analysis.framework import Framework


class Toy(Framework):
    packages = ("toy",)
    training_calls: ClassVar = {"other": "toy.Net.learn"}
