import json

import click

from edge_ids.cli.options import DAEMON, json_option, sources_options
from edge_ids.errors import EdgeIdsError
from edge_ids.settings import Sources


@click.command()
@click.option("--send-test-alert", is_flag=True, help="Also publish an alert of class 'test'.")
@click.option("--offline", is_flag=True, help="Check the broker's settings, but do not connect.")
@sources_options(*DAEMON)
@json_option
def command(sources: Sources, send_test_alert: bool, offline: bool, as_json: bool) -> None:
    """Test the settings, model, capture and broker as 'run' would use them. Exits 1 if one fails."""
    if send_test_alert and offline:
        raise click.UsageError("--send-test-alert needs the broker; leave out --offline.")
    settings = sources.load()

    from edge_ids.daemon.checks import findings

    failed = []
    for finding in findings(settings, sources.file(), connect=not offline, send_test_alert=send_test_alert):
        click.echo(json.dumps(finding._asdict()) if as_json else "{1:<8}{0:<11}{2}".format(*finding))
        if finding.result == "failed":
            failed.append(finding.detail)
    if failed:
        raise EdgeIdsError(failed[0])
