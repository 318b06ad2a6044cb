"""What every command checks before it runs, and how its help is laid out."""

from collections import Counter, defaultdict
from typing import Any

from typer.core import TyperCommand


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            # Typer would keep the last value.
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} was given {count} times, and takes one value.")
        if not any("--help" in option.opts for option in given):
            # Imported late, so that help loads no image library.
            from coseg.cli.kinds import check_kinds

            check_kinds(ctx.info_name, values)
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [p.metavar if p.required else f"[{p.metavar}]" for p in self._of("argument")]
        options = [f"{p.opts[-1]} {p.metavar}" for p in self._of("option") if p.required]
        return [*arguments, *options, "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """In sections. Typer's own help gives every switch a type, as if it took a value."""
        sections = defaultdict(list)
        for argument in self._of("argument"):
            sections["Arguments"].append((argument.metavar, argument.help or ""))
        options: list[Any] = [*self._of("option"), self.get_help_option(ctx)]
        for option in options:
            names = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
            title = getattr(option, "rich_help_panel", None) or "Options"
            sections[title].append((f"{names} {option.metavar or ''}".strip(), option.help))
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows, col_max=28)

    def _of(self, kind: str) -> list[Any]:
        return [param for param in self.params if param.param_type_name == kind]
