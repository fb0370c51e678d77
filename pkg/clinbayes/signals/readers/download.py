"""Fetch the public VAERS files that the book uses, once, and verify their checksums."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import pandas as pd
lazy import rdata

from clinbayes.signals import constants, terms

# The official site is behind a captcha. The rankv project keeps the release of January 2020.
MIRROR_URL = (
    "https://raw.githubusercontent.com/nanxstats/rankv/069f2a604c841a7d6398115e0214060ba85ff897/"
)
PAIRS_FILE = "df_p.rds"
YEARS = range(1990, 2007)
SHA256 = {
    "1990VAERSData.zip": "c8f5907bc76e1f0e7e5472f61093b8294bd6e8ee5dd7bec64530af3ad45ec973",
    "1991VAERSData.zip": "f4876f0c63f14563d06fee810bf1cca1a998ae98ec44487a6e78d51cb85d87d1",
    "1992VAERSData.zip": "71135af2c8a8432ab0132f17022846eec5fc25bc66103506215ce9e8dad627e4",
    "1993VAERSData.zip": "af213315710bcb830fc5d417808fd29a00817b8bfacc1d70b04da2c75742ef81",
    "1994VAERSData.zip": "a14332e15897c9ae41903bba4fa0e76bca988b9f3b4a1a9c5b0e44ed1939c4f1",
    "1995VAERSData.zip": "898671064e4eb7876360c5d5a397f31cfd060342cbaa2c2ff9bbb8a1d507824a",
    "1996VAERSData.zip": "c865ef8779b522ef8afe8b893b62d23ff68f64625bcf35056e7e63e8a90523e7",
    "1997VAERSData.zip": "33fae2f94fe1bfd2e1dd04aedc9fc2662586cb28c311e44df5149ee3ab46dc8d",
    "1998VAERSData.zip": "87ae1a45ffcb7094f809c16f27a4d61895269ff3abecaf8564fb4e4d2cc35ae6",
    "1999VAERSData.zip": "06f981e06df3df0eeccc76c464615183ea2181c0fcd8ca5fd3bb2bd84bdc4f23",
    "2000VAERSData.zip": "ae52b644a15e61c8c8d0bf7966178c16d363e144b62183889409bc15beff7fc6",
    "2001VAERSData.zip": "6d27d3e0ec5faa84d50887f6c1247aafbd7c145396eed182e402bdda0db60da4",
    "2002VAERSData.zip": "8b4732ca0a302419e95d01b2ca0ff1682f2a7873d31c4b43d5aab09b923c047a",
    "2003VAERSData.zip": "ebb389437e2bb4db9830fb604820fbb8e11208c6f9234d4ff6dfd103c4f2d950",
    "2004VAERSData.zip": "2a76a2ae2f9d48e1a71372f12499684cce6b87443d1d4e49cab62b4faf089fe7",
    "2005VAERSData.zip": "197619a2115a15620c14ab8d9416127c859cc20b5508d715bbb19cf6988ce462",
    "2006VAERSData.zip": "e533d6275f30efc3b81849dc646b8545fe3c7ba5ccb947ad167547500a6702db",
    "df_p.rds": "d9becade7dd53ef9bdaa1dbb9a93f242c9141bdeb2b7b82fa838e15637442456",
}


def vaers_available() -> bool:
    """Whether all the files are present. This checks names only, and never downloads.

    Examples
    --------
    >>> from unittest.mock import patch
    >>> with patch.dict(os.environ, CLINBAYES_DATA="an/empty/directory"):
    ...     vaers_available()
    False
    """
    return all((_get_data_directory() / name).is_file() for name in SHA256)


def fetch_vaers(years: int | Iterable[int] = YEARS) -> list[Path]:
    """The paths of the official zips for 1990 to 2006 (29 MB), for `read_vaers`.

    They are read from the directory in the environment variable CLINBAYES_DATA. Without it they
    are downloaded once into the user's cache, unless CLINBAYES_OFFLINE is 1. Their checksums are
    always verified. A failed download is retried twice.

    Parameters
    ----------
    years
        A year or several. By default, all seventeen.

    Examples
    --------
    ``fetch_vaers()`` gives all 17 years and ``fetch_vaers(1999)`` one. Later years are not hosted:

    >>> fetch_vaers(2021)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: Only the years 1990 to 2006 can be fetched, not 2021. Download others from ...
    """
    requested = terms.to_unique_list(years)
    for year in requested:
        if year not in YEARS:
            raise ValueError(
                f"Only the years {YEARS[0]} to {YEARS[-1]} can be fetched, not {year!r}. Download "
                "others from https://vaers.hhs.gov/data/datasets.html and pass them to read_vaers."
            )
    return [_fetch_file(f"{year:.0f}VAERSData.zip", "data") for year in requested]


def fetch_vaers_pairs() -> pd.DataFrame:
    """The rankv project's table of vaccine-event pairs for 1990 to 2019 (2 MB).

    It is located as in `fetch_vaers`. The columns are `vaccine`, `event`, `count`, and `expected`
    given age and sex.

    Examples
    --------
    Nothing is downloaded into a directory that CLINBAYES_DATA names:

    >>> from unittest.mock import patch
    >>> with patch.dict(os.environ, CLINBAYES_DATA="an/empty/directory"):  # doctest: +ELLIPSIS
    ...     fetch_vaers_pairs()
    Traceback (most recent call last):
    FileNotFoundError: ...df_p.rds is absent, and CLINBAYES_DATA names that directory...
    """
    table = rdata.read_rds(_fetch_file(PAIRS_FILE, "data-processed"))[["var1", "var2", "N", "E"]]
    table = table.set_axis(["vaccine", "event", "count", "expected"], axis=1)
    return table.astype({"vaccine": str, "event": str, "count": "int64"}).reset_index(drop=True)


def _get_data_directory() -> Path:
    if configured := os.environ.get("CLINBAYES_DATA"):
        return Path(configured).expanduser()
    return _import_pooch().os_cache("clinbayes")


def _import_pooch() -> ModuleType:
    # In a notebook, importing pooch warns about a progress widget that is not used here.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        import pooch
    return pooch


def _fetch_file(name: str, remote_directory: str) -> Path:
    pooch = _import_pooch()
    path, url = _get_data_directory() / name, f"{MIRROR_URL}{remote_directory}/{name}"
    if path.is_file() and pooch.file_hash(str(path)) == SHA256[name]:
        return path
    if os.environ.get("CLINBAYES_DATA"):
        reason = "CLINBAYES_DATA names that directory, which is never written to"
    elif os.environ.get("CLINBAYES_OFFLINE") == "1":
        reason = "CLINBAYES_OFFLINE=1 forbids downloading"
    else:
        return _download_file(url, path)
    remedy = f"{reason}. Unset it, or put {url} there."
    if path.is_file():
        raise ValueError(
            f"{path} has the wrong checksum: it is damaged or another release. {remedy}"
        )
    raise FileNotFoundError(f"{path} is absent, and {remedy}")


def _download_file(url: str, path: Path) -> Path:
    """Download `url` to `path`, retrying after a connection error or a checksum mismatch."""
    downloader = _import_pooch().create(
        path.parent,
        "",
        registry={path.name: SHA256[path.name]},
        urls={path.name: url},
        retry_if_failed=constants.DOWNLOAD_RETRY_COUNT,
    )
    failure = f"{path.name} could not be downloaded from {url}"
    remedy = f"Check the connection and try again, or download it yourself into {path.parent}."
    try:
        return Path(downloader.fetch(path.name))
    except OSError as error:
        raise OSError(f"{failure}: {error}. {remedy}") from error
    except ValueError as error:
        raise ValueError(f"{failure}: its SHA256 checksum is wrong. {remedy}") from error
