"""These names are defined in `folders`."""

from icds_core.base.folders import (  # noqa: F401
    Location,
    absolute_place,
    address_from,
    address_of,
    home,
    mirror,
    place_name,
    require_disk,
    written_aside,
)
