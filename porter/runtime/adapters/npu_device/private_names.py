"""This folder needs no private name beyond those that `adapters/tensorflow` lists."""
