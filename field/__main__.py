import sys

import click

from . import fixes as public_fixes
from . import page as pages
from .environments import install as install_program
from .programs import Program, listed_programs
from .running import record, reproductions_of, run_subject
from .running import reproduce as reproduce_fault

NAMES = click.argument("names", nargs=-1)
CHECK = click.option("--check", is_flag=True, help="Write nothing, and fail where the record differs.")


def chosen(names: tuple[str, ...]) -> list[tuple[Program, str]]:
    """Each program, with what follows its name after a colon. Without names, all that have a subject."""
    programs = listed_programs()
    pairs = [name.partition(":")[::2] for name in names]
    if unknown := [name for name, _ in pairs if name not in programs]:
        raise click.UsageError(f"field/list.toml has no {unknown[0]}.")
    return [(programs[name], part) for name, part in pairs] or [(one, "") for one in programs.values() if one.subjects]


@click.group()
def main() -> None:
    """Check public programs, and reproduce their faults without the simulation."""


@main.command()
@NAMES
def install(names: tuple[str, ...]) -> None:
    """Only install each PROGRAM, so that its source can be read."""
    for program, _ in chosen(names):
        print(install_program(program))


@main.command()
@NAMES
@CHECK
def run(names: tuple[str, ...], check: bool) -> None:
    """Run each PROGRAM or PROGRAM:SUBJECT, and record its matrix."""
    differs = False
    for program, part in chosen(names):
        for subject in (path for path in program.subjects if part in ("", path.stem)):
            matrix = run_subject(program, subject)
            counts = f"{matrix.passed} passed, {len(matrix.failed)} failed, {len(matrix.unsupported)} unsupported"
            print(f"{program.name}:{subject.stem}: {counts}. {matrix.error}", flush=True)
            if not check:
                record(program, matrix)
                continue
            recorded = next(one for one in program.matrices("latest") if one.subject == subject.stem)
            if matrix.failed.keys() != recorded.failed.keys() or matrix.is_conclusive != recorded.is_conclusive:
                print(f"  The record has these failures: {sorted(recorded.failed)}\n  Now: {sorted(matrix.failed)}")
                differs = True
    sys.exit(differs)


@main.command()
@NAMES
def reproduce(names: tuple[str, ...]) -> None:
    """Show each fault of a PROGRAM, or one PROGRAM:FAULT, without the simulation, and record what was seen."""
    is_missing = False
    for program, part in chosen(names):
        known = reproductions_of(program)
        for name in [part] if part else known:
            seen = reproduce_fault(program, name)
            print(f"{program.name}:{name}: {seen or 'NOT REPRODUCED'}", flush=True)
            recorded = {**(program.read("reproduced") or {}), name: seen}
            program.write("reproduced", {key: recorded[key] for key in known if recorded.get(key)})
            is_missing |= not seen
    sys.exit(is_missing)


@main.command()
@NAMES
def fixes(names: tuple[str, ...]) -> None:
    """Run the releases before and after each public fix, or those of each PACKAGE, and record the verdicts."""
    listed = public_fixes.listed_fixes()
    if unknown := set(names) - {fix.package for fix in listed}:
        raise click.UsageError(f"field/fixes/list.toml has no {min(unknown)}.")
    differs = False
    for fix in (one for one in listed if not names or one.package in names):
        result = fix.run()
        public_fixes.record(fix, result)
        print(f"{fix.package} {fix.before} {result.before.status}, {fix.after} {result.after.status}: {fix.claim}")
        if result.is_caught == bool(fix.missed):
            print(f"  The list has it as {'missed' if fix.missed else 'caught'}.")
            differs = True
    sys.exit(differs)


@main.command()
@CHECK
def page(check: bool) -> None:
    """Write the figures and tables of docs/reference/field.md from the records."""
    programs = list(listed_programs().values())
    problems = [f"{program.name}: {problem}" for program in programs for problem in pages.problems_of(program)]
    text = pages.updated(pages.PAGE.read_text(encoding="utf-8"), programs)
    if not check:
        pages.PAGE.write_text(text, encoding="utf-8")
    elif text != pages.PAGE.read_text(encoding="utf-8"):
        problems.append("docs/reference/field.md differs from the records. Run `python -m field page`.")
    sys.exit("\n".join(problems) or None)


main()
