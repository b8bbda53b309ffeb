"""What the image front end requires of a `Config`."""

from typing import TYPE_CHECKING

from tritwave_sw.errors import InputError

if TYPE_CHECKING:
    from ..config import Config


def validate_image_config(config: Config) -> None:
    if not set(config.ports) <= {"stream"}:
        raise InputError(
            f'frontend = "image" needs ports = ["stream"] or [], not {list(config.ports)}'
        )
