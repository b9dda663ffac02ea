"""Replays captures with the aarch64 build under qemu, and compares its alerts with this machine's.

    python -m benchmarks.arm CAPTURES [--work DIR]

It needs Debian's debootstrap and qemu-user-static, and uv. DIR keeps the aarch64 Python and packages.
"""

import json
import os
import subprocess
import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path

import click

from benchmarks.harness import ROOT, environment, table

PROCESSOR = "cortex-a72"  # a Raspberry Pi 4's
CPUINFO = """processor: {}
Features: fp asimd crc32 cpuid
CPU implementer: 0x41
CPU architecture: 8
CPU part: 0xd08

"""
SUITE, PYTHON = "bookworm", "3.11"
MARK = "\0"
# One process for all the files, since starting Python under qemu takes longer than most replays.
REPLAY = f"""
import platform, sys
from edge_ids.cli import main
print(platform.machine())
for path in sys.stdin.read().splitlines():
    print({MARK!r}, flush=True)
    try:
        main(["replay", path, "--json"])
    except SystemExit as stop:
        print("{{\\"exit_status\\": %d}}" % (stop.code or 0), flush=True)
"""
ALERT = (
    "timestamp",
    "src_ip",
    "dest_ip",
    "proto",
    "dest_port",
)  # with the signature, what an operator acts on


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)


def arm_python(work: Path) -> Path:
    """A script that runs Debian's aarch64 Python, also when a program starts `sys.executable` again."""
    root, packages, script = work / "root", work / "packages", work / "python"
    if not script.exists():
        download = ["--download-only", "--arch=arm64", "--variant=minbase"]
        run("debootstrap", *download, "--include=python3,libstdc++6", SUITE, work / "download")
        for package in (work / "download/var/cache/apt/archives").glob("*.deb"):
            run("dpkg-deb", "--extract", package, root)
        # qemu passes on this machine's own description, on which onnxruntime crashes.
        (root / "proc").mkdir(exist_ok=True)
        (root / "proc/cpuinfo").write_text("".join(map(CPUINFO.format, range(os.cpu_count() or 1))))
        script.write_text(
            f"#!/bin/sh\nexport PYTHONHOME='{root}/usr' PYTHONPATH=\"$PYTHONPATH:{packages}\"\n"
            f"exec qemu-aarch64-static -cpu {PROCESSOR} -L '{root}' "
            '-0 "$0" "$PYTHONHOME/bin/python3" "$@"\n'
        )
        script.chmod(0o755)
    # The versions that this machine runs, so that only the processor differs.
    versions = work / "versions.txt"
    versions.write_text("".join(f"{found.name}=={found.version}\n" for found in distributions()))
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    platform = ["--python-platform=aarch64-manylinux_2_36", f"--python-version={PYTHON}"]
    run(
        "uv",
        "pip",
        "install",
        "--quiet",
        "--compile-bytecode",
        *platform,
        "-c",
        versions,
        "--target",
        packages,
        *needs,
    )
    return script


def replay(python: object, captures: list[Path]) -> tuple[str, list[list[dict]]]:
    """The processor's name, and each capture's lines."""
    done = subprocess.run(
        [str(python), "-c", REPLAY],
        input="\n".join(map(str, captures)),
        env=environment(),
        capture_output=True,
        text=True,
    )
    machine, *outputs = done.stdout.split(MARK)
    if done.returncode:
        raise click.ClickException(f"{python} failed on {captures[len(outputs) - 1]}: {done.stderr[-2000:]}")
    return machine.strip(), [list(map(json.loads, output.strip().splitlines())) for output in outputs]


def essentials(lines: list[dict]) -> list[list[object]]:
    return [
        [line.get("exit_status"), line.get("alert", {}).get("signature_id"), *map(line.get, ALERT)]
        for line in lines
    ]


@click.command()
@click.argument("folder", metavar="CAPTURES", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--work", default=ROOT / "build/arm", type=click.Path(resolve_path=True, path_type=Path))
def main(folder: Path, work: Path) -> None:
    """Exits with 1 unless every capture under CAPTURES gives the same alerts on both."""
    captures = sorted(
        path for path in folder.rglob("*") if path.is_file() and path.suffix not in (".csv", ".md")
    )
    work.mkdir(parents=True, exist_ok=True)
    python = arm_python(work)
    own_machine, own = replay(sys.executable, captures)
    arm_machine, arm = replay(python, captures)
    pairs = list(zip(captures, own, arm, strict=True))
    for path, first, second in pairs:
        if first != second:
            click.echo(f"{path}\n  {own_machine}: {first}\n  {arm_machine}: {second}", err=True)
    same = sum(essentials(first) == essentials(second) for _, first, second in pairs)
    identical = sum(first == second for _, first, second in pairs)
    alerts = [sum("alert" in line for lines in side for line in lines) for side in (own, arm)]
    header = (
        "Captures",
        f"Alerts, {own_machine}",
        f"Alerts, {arm_machine}",
        "Same alerts",
        "Same in every field",
    )
    click.echo(table(header, [(len(captures), *alerts, same, identical)]))
    sys.exit(same < len(captures))


if __name__ == "__main__":
    main()
