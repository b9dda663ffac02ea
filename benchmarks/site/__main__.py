import csv
import fnmatch
import gzip
import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

import benchmarks.site.situations  # noqa: F401
from benchmarks.site.lab import SITUATIONS

COLUMNS = ("path", "kind", "label", "attackers", "victims", "attacker_macs", "made", "detail")
SEALED = ["unshare", "--net", "--mount", "--pid", "--ipc", "--fork", "--kill-child", "--mount-proc"]
RECORD = [sys.executable, "-m", "benchmarks.site.recording"]
LIMITED = ["timeout", "--signal=KILL", "600"]


@click.command()
@click.argument("out", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.argument("patterns", nargs=-1)
@click.option("--at-once", default=20, type=click.IntRange(1), help="Sites that run side by side.")
def main(out: Path, patterns: tuple[str, ...], at_once: int) -> None:
    """Record every situation, or those whose names match, into OUT with a manifest.csv. Needs root."""
    names = [name for name in SITUATIONS if any(fnmatch.fnmatch(name, p) for p in patterns or "*")]
    if not names:
        raise click.UsageError(f"No situation matches: choose from {', '.join(SITUATIONS)}.")
    names.sort(key=lambda name: not SITUATIONS[name].slow)
    out.mkdir(parents=True, exist_ok=True)
    manifest = out / "manifest.csv"
    earlier = csv.DictReader(manifest.read_text().splitlines()) if manifest.exists() else ()
    rows = {row["path"]: row for row in earlier}
    with ThreadPoolExecutor(at_once) as pool:
        recorded = [row for row in pool.map(lambda name: record(name, out), names) if row]
    rows |= {row["path"]: row for row in recorded}
    with manifest.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(rows[path] for path in sorted(rows))
    click.echo(
        f"Recorded {len(recorded)} of {len(names)}. Score them: edge-ids evaluate --captures {manifest}"
    )
    sys.exit(len(recorded) < len(names))


def record(name: str, out: Path) -> dict[str, str] | None:
    path = out / f"{name}.pcap.gz"
    with tempfile.TemporaryFile() as capture:
        done = subprocess.run(
            [*LIMITED, *SEALED, *RECORD, name, str(capture.fileno())],
            cwd=Path(__file__).parents[2],
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/tmp", "TERM": "dumb"},  # and no proxy
            pass_fds=[capture.fileno()],
            capture_output=True,
            text=True,
        )
        if done.returncode:
            click.echo(f"{name} failed: {done.stderr[-1500:]}", err=True)
            return None
        capture.seek(0)
        with gzip.open(path, "wb", compresslevel=1) as packed:
            shutil.copyfileobj(capture, packed)
    click.echo(f"{name}: {path.stat().st_size / 1000:,.0f} kB", err=True)
    return {"path": path.name, **json.loads(done.stdout)}


main()
