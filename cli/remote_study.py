"""What `evowalk submit` and `evowalk watch` do with a study."""

from pathlib import Path
from typing import Any

from ..client.studies import gather_updates
from ..core.errors import EvowalkError, InputError
from ..searches.progress import progress_bar
from ..searches.spec_file import read_toml
from ..searches.studies.spec import StudySpec
from .connect import Client
from .options import apply_settings
from .study_report import report_table


def build_study(file: Path, options: dict[str, Any], settings: list[str] | None) -> StudySpec:
    """Return the study that a file, `--seed`, `--replicates` and `--set` describe."""
    for name in sorted(options.keys() - {"seed", "replicates"}):
        remedy = "change its searches with --set, as in --set search.task.neurons=5"
        raise InputError(f"--{name.replace('_', '-')}", f"{file} is a study; {remedy}")
    given = [f"{name}={text}" for name, text in options.items()]
    fields = apply_settings(read_toml(file), [*(settings or ()), *given])
    return StudySpec.parse(fields, folder=file.parent, elsewhere=True)


def follow_study(client: Client, study_id: str, *, as_json: bool, out: Path | None) -> None:
    """Show a stored study's progress, then save and print its table: if it stops short, the rows so far."""
    spec = client.study_so_far(study_id, max_rows=0).spec
    try:
        with progress_bar() as show:
            table = gather_updates(spec, lambda _: client.watch_study(study_id), show, out)
    except EvowalkError as error:
        if so_far := getattr(error, "result", None):
            if saved := out if out and not out.exists() else None:
                so_far.to_csv(saved)
            report_table(so_far, saved, as_json)
        raise
    report_table(table, out, as_json)
