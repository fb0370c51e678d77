import pytest

from clinbayes import read_table


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="cohort.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return write_and_read
