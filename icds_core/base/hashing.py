"""These names are defined in `store`."""

from icds_core.base.store import (  # noqa: F401
    REMEMBER_FROM_BYTES,
    checksum,
    content_checksum,
    digest,
    digest_of_list,
    files_checksum,
    package_versions,
    read_checksum,
    source_checksum,
    visible_files,
)
