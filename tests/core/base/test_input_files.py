import os
from pathlib import Path

import pytest

from icds_core.base.executor import copied_roots, local_path
from icds_core.base.store import Store
from icds_core.base.worker import FileBundle, MissingFilesError


def test_a_node_never_takes_another_file_of_the_same_size_and_time():
    file = Path("weights").absolute()

    def write(content):
        file.write_text(content)
        os.utime(file, (0, 0))

    for content in ("old", "new"):
        copied_roots.pop((file,), None)
        write(content)
        parcel = FileBundle.of((file,))
        parcel.receive(Store())
        assert local_path(file) == file
        file.rename("aside")
        write("odd")  # as the node has it
        with pytest.raises(MissingFilesError):
            parcel.receive(Store())
        Path("aside").replace(file)
        parcel.send(Store())
        write("odd")
        parcel.receive(Store())
        assert local_path(file).read_text() == content
