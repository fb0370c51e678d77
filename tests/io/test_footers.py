import csv

import pytest

from clinbayes import read_table
from table_files import CLEAN, write_workbook

AGES = [70, 81, 68, 77]
IDENTIFIERS = {
    "numeric": ["1", "2", "3", "4"],
    "prefixed": ["P1", "P2", "SD-3", "N4"],
    "repeated": ["1", "1", "2", "2"],
    "names": ["Ann", "Bo", "Cy", "Di"],
}
FOOTERS = [
    "Mean,74\nSD,5.3",
    "n,4\nMin,68\nMedian,73.5\nMax,81",
    "Mean (SD),74 (6.1)",
    "Mean ± S.D.,74 ± 6.1",
    "Average age:,74",
    "Grand Total,296",
    "Total (n=4),296",
    "count,4\nmean,74\nstd,6.1\nmin,68\n25%,69.5\n50%,73.5\n75%,78\nmax,81",
    "Summary statistics,\nMean,74\nStd. Dev.,6.1\n95% CI,64-84",
    "Mean,74\n\nSD,6.1\n\nSource: the clinic's records",
    "Mean,74\nAges are in years",
    "Mean,74\nMissing,0\nQ1,69.5",
    "N,4",
    "SD,6.1",
    "Max,81",
    "Mittelwert,74",
]


def format_cohort(identifier_type):
    rows = zip(IDENTIFIERS[identifier_type], AGES, strict=True)
    return "id,age\n" + "".join(f"{identifier},{age}\n" for identifier, age in rows)


@pytest.mark.parametrize("footer", FOOTERS)
@pytest.mark.parametrize("identifier_type", IDENTIFIERS)
@pytest.mark.parametrize("blank_row", ["", "\n"])
def test_summary_footer_raises(read, tmp_path, footer, identifier_type, blank_row):
    text = format_cohort(identifier_type) + blank_row + footer
    path = write_workbook(tmp_path / "a.xlsx", Visits=csv.reader(text.splitlines()))
    for read_file in (lambda: read(text), lambda: read_table(path)):
        with pytest.raises(ValueError, match=f"Row {6 + len(blank_row)}, .* may be a summary"):
            read_file()


@pytest.mark.parametrize(
    "text",
    [
        "id,age\n1,70\n2,80\nMean,75\n3,60\n4,62\nMean,61\n",
        "arm,age\nA,70\nA,80\nMean,75\nB,60\nB,62\nMean,61\n",
        "id,age\nMean,75\n1,70\n2,80\n",
        "arm,age\nA,70\nA,80\nTotal,150\nB,60\nB,62\nTotal,122\n",
        ",id,age\n0,a,70\n1,b,80\n2,Mean,75\n",
        ",age\n0,70\n1,80\nmean,75\n",
        CLEAN + "Total,,,,4.75,252221,\n",
        CLEAN + "Source: the clinic's records,,,,,,\n",
        CLEAN + "\nExported 2024-05-01,,,,,,\n",
        "id,age\nAnn,70\nBo,80\nMean,75\nGini,0.1\n",
        "age,id\n70,a\n80,b\n75,Mean\n",
        format_cohort("numeric") + ",296\n",
        format_cohort("numeric") + ",Mean\n,74\n",
        format_cohort("numeric") + "\n,74\n,6.1\n",
        format_cohort("prefixed") + "Keskiarvo,74\n",
    ],
)
def test_subtotal_unlabelled_summary_or_note_raises(read, text):
    with pytest.raises(ValueError, match="may be a summary"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "name,age\nAnn,70\nBo,81\nMax,75\n",
        "state,age\nNY,70\nCA,81\nSD,75\n",
        "smoker,age\nY,70\nY,81\nN,75\n",
        "id,smoker\n0,Y\n1,Y\n2,N\n",
        "id,health\n1,Good\n2,Poor\n3,Average\n",
        "health,age\nAverage,70\nGood,81\nAverage,75\n",
        "test,value\nSodium,140\nTotal protein,70\nMean cell volume,90\n",
        "health,age\nGood,70\nPoor,81\nAverage,60\n",
        "resection,age\nTotal,70\nPartial,81\nTotal,75\n",
        "id,nerve\n1,Ulnar\n2,Radial\n3,Median\n",
        "test,value\nCD4,500\nB12,300\nTotal protein,70\n",
        "name,age\nAnn Lee,70\nBo Li,81\nMary Jane Doe,\n",
        "dose,age\n10%,70\n25%,81\n50%,75\n",
        "id,age\n1,70\n2,81\nunknown,75\n",
        "id,age\n1,70\n2,81\nN/A,60\n",
        "name,age,tau\nAnn,not done,not done\nBo,81,5\nCy,75,6\n",
        "id,age\nSD-1,70\nSD-2,81\nSD-3,75\n",
        "id,diagnosis\n1,AML\n2,CLL\n,ALL\n",
    ],
)
def test_data_resembling_summary_is_kept(read, text):
    assert len(read(text)) == 3
