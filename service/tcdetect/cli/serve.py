import os
import signal
import sys
from inspect import Parameter, Signature
from typing import Any

from typer import Context, Option, Typer
from typer.core import TyperCommand
from typer.main import get_command

from tcdetect.errors import InputError


def serve(context: Context) -> None:
    """Run the HTTP service and its web page. SIGHUP reloads the model, and SIGTERM drains.

    Each flag has a variable, which it outranks: --max-steps is TCDETECT_MAX_STEPS.
    """
    # Process 1 of a container ignores a signal that it has no handler for. Nothing needs draining yet.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    from tcdetect.server.settings import ServerSettings

    if os.name != "posix":
        raise InputError("The service needs Linux or macOS. On Windows, use WSL or the container image.")
    settings = ServerSettings(**{name: value for name, value in context.params.items() if value is not None})

    from tcdetect.server.listener import run_server

    run_server(settings)


class ServeCommand(TyperCommand):
    """Takes its flags from the settings only when they are needed, so that other help stays instant."""

    def get_params(self, ctx: Any) -> list[Any]:
        self.params = self.params or _flags()
        return super().get_params(ctx)

    def invoke(self, ctx: Any) -> None:
        serve(ctx)


def _flags() -> list[Any]:
    """Each is None unless it is given, which leaves its variable and its default to the settings."""
    from tcdetect.server.settings import RequestLimits, ServerSettings

    fields, parameters = ServerSettings.model_fields, []
    for name in sorted(fields, key=lambda name: name in RequestLimits.model_fields):
        field, flag = fields[name], "--" + name.replace("_", "-")
        option = Option(None, flag, help=field.description, show_default=str(field.default or "") or False)
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=field.annotation)
        )

    def template() -> None: ...

    template.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    app = Typer(add_completion=False)
    app.command()(template)
    return get_command(app).params
