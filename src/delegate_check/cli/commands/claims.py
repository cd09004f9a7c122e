import click


@click.command("claims")
@click.argument("claim_id", metavar="[ID]", required=False)
@click.option("--json", "as_json", is_flag=True, help="A list of objects, for programs.")
def command(claim_id: str | None, as_json: bool) -> int:
    """List the claims, or explain one. ID may be a glob."""
    import json

    from delegate_check.engine.catalog.suites import claims_of, suite_names
    from delegate_check.engine.verdicts.claims import matching
    from delegate_check.reports.terminal import Terminal
    from delegate_check.scenarios.documents import dump_yaml

    everything = [claim.header for suite in suite_names() for claim in claims_of(suite)]
    selected = matching([claim_id] if claim_id else [], (claim.id for claim in everything), "The id")
    claims = [claim for claim in everything if claim.id in selected]
    terminal = Terminal()
    if as_json:
        fields = {"id", "level", "levels", "claim", "failure", "owner", "catches", "needs"}
        click.echo(json.dumps([claim.model_dump(include=fields) for claim in claims], indent=1))
    elif claim_id and len(claims) == 1:
        [claim] = claims
        elsewhere = "".join(f"; {level} on {backend}" for backend, level in claim.levels.items())
        terminal.line((claim.id, "bold"), f" ({claim.level}{elsewhere})")
        parts = {"Claim": claim.claim, "If not": claim.failure, "Catches": claim.catches, "Fix": claim.advice}
        for title, text in {**parts, "Owner": claim.owner, "Needs": ", ".join(claim.needs)}.items():
            if text:
                terminal.line((f"{title}: ", "cyan"), text)
        click.echo(f"\n{dump_yaml({'steps': claim.steps})}", nl=False)
    else:
        width = max(len(claim.id) for claim in claims)
        for claim in claims:
            terminal.line((f"{claim.id:<{width}}", "bold"), f"  {claim.level:<6}  {claim.claim}")
    return 0
