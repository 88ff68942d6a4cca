"""The replays of a script's scenarios, which it runs with `replaying.main(globals())`."""

import os
from pathlib import Path

import porter
from porter.replay.faults import find_faults
from porter.replay.plan import plan_replay
from porter.replay.results import MissedStep, Replay
from porter.replay.step_results import read_results


class Replays:
    """A name is that of a scenario, with `+variant` for one that is recorded otherwise."""

    def __init__(self, runtime, script, names, folder, env=None):
        self._script, self.folder = Path(script), folder
        porter.copy_runtime(folder / "lent")
        (folder / "lent" / "replaying.py").symlink_to(Path(__file__).with_name("replaying.py"))
        env = dict(env or {})
        paths = filter(None, [str(folder / "lent"), env.get("PYTHONPATH")])
        runtime.run(script, folder, *names, env={**env, "PYTHONPATH": os.pathsep.join(paths)})

    @classmethod
    def left_in(cls, folder, script):
        """Those of a script that has been run in another way."""
        found = cls.__new__(cls)
        found._script, found.folder = Path(script), folder
        return found

    def __getitem__(self, name):
        folder = self.folder / name
        assert not (folder / "error.txt").exists(), (folder / "error.txt").read_text()
        plan = plan_replay(folder / "recording", None)
        results = read_results(folder / "run", plan)
        tensors = [tensor for result in results for tensor in result.tensors]
        reasons = dict.fromkeys(plan.traced, "not replayed")
        reasons.update(((it.step, it.rank), it.unavailable) for it in results)
        missed = [MissedStep(step=s, rank=r, reason=why) for (s, r), why in reasons.items() if why]
        return Replay(
            recording=plan.folder,
            steps=tuple(sorted({it.step for it in results})),
            ranks=tuple(sorted({it.rank for it in tensors})),
            faults=find_faults(tensors),
            tensors=tuple(tensors),
            precision={op: kind for it in results for op, kind in it.precision.items()},
            missed=(*plan.missed, *missed),
            notes=tuple(note for it in results for note in it.notes),
        )

    def line(self, marker):
        """The number of the script's line that ends with `# marker`."""
        lines = enumerate(self._script.read_text().splitlines(), 1)
        [number] = [number for number, text in lines if text.endswith(f"# {marker}")]
        return number

    def assert_passes(self, name):
        found = self[name]
        assert found.verdict == "pass", describe(found)

    def assert_names(self, name, *faults):
        """Each fault is a kind and a marker. Nothing else may be named, or left unchecked."""
        found = self[name]
        named = [(fault.kind, fault.source and fault.source.line) for fault in found.faults]
        assert named == [(kind, self.line(marker)) for kind, marker in faults], describe(found)
        assert not (found.unpinned or found.missed), describe(found)


def describe(replay):
    tensors = (it for it in replay.tensors if it.status != "pass")
    lines = [
        f"{it.status} {it.kind} {it.name} {it.tensor} {it.source}: {it.reason}" for it in tensors
    ]
    return "\n".join([*map(str, replay.missed), *lines[:12]])
