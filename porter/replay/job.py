"""The command of a replay, and the variables that tell its runtime what to do."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from porter.dumps.paths import StrPath
from porter.errors import PorterError
from porter.replay.plan import Plan
from porter.runtime.replay.precision import parse
from porter.verify.job import Job

RESULTS = "replayed"
REPRODUCERS = "reproducers"
"""Both are in the dump folder, where the sandbox lets the command write."""

DEVICES = {
    "cpu": {
        "CUDA_VISIBLE_DEVICES": "-1",
        "HIP_VISIBLE_DEVICES": "-1",
        "ASCEND_RT_VISIBLE_DEVICES": "-1",
    },
    "any": {},
}


class ReplayJob(Job):
    """The arguments are those of `porter.replay`."""

    verb = "replayed"

    def __init__(
        self,
        command: Sequence[StrPath],
        plan: Plan,
        *,
        precision: str | None,
        reproducing: bool,
        device: str,
        timeout: float | None,
        in_place: bool,
        cwd: StrPath | None,
        env: Mapping[str, str] | None,
    ) -> None:
        if device not in DEVICES:
            raise PorterError(f"the device is {' or '.join(DEVICES)}, not {device!r}")
        if precision is not None:
            _check_precision(precision)
        super().__init__(
            command,
            steps={step for step, _ in plan.traced},
            full=False,
            portable=plan.portable,  # Or only one side would have its dropout switched off.
            tensors=None,
            backend="porter",
            timeout=timeout,
            max_bytes=None,
            in_place=in_place,
            cwd=cwd,
            env={**DEVICES[device], **(env or {})},
        )
        self._recording = plan.folder.resolve()
        self._precision = precision
        self._reproducing = reproducing

    def variables(self, folder: Path) -> dict[str, str]:
        variables = {**super().variables(folder), "PORTER_REPLAY": str(self._recording)}
        if self._precision is not None:
            variables["PORTER_PRECISION"] = self._precision
        if self._reproducing:
            variables["PORTER_REPRODUCER"] = str(folder.resolve() / REPRODUCERS)
        return variables

    def count_done(self, folder: Path) -> int:
        return len({path.stem.rpartition(".")[2] for path in folder.glob(f"{RESULTS}/*.json")})


def _check_precision(precision: str) -> None:
    if not isinstance(precision, str) or not precision.strip():
        raise PorterError(f'the precision is text such as "float16", not {precision!r}')
    try:
        parse(precision)
    except ValueError as error:
        raise PorterError(f"cannot use this precision: {error}") from error
