import csv
from dataclasses import asdict, replace

import pytest

import cacscore
from cacscore import RiskFactors, wording
from cacscore.job import make_job
from cacscore.labels import PossibleLesion
from cacscore.patient import parse_ethnicity
from cacscore.risk import categories, hoff, mesa
from cacscore.risk.interpret import interpret
from cacscore.writers.ownership import is_ours
from cacscore.writers.result_json import encode_json
from tests.support.data import cli, read, refused, small_scan
from tests.support.dicom import save, slices_of

FACTORS = RiskFactors(
    diabetes=False,
    smoker=False,
    family_history=False,
    cholesterol_mg_dl=190,
    hdl_mg_dl=50,
    lipid_medication=False,
    systolic_mmhg=130,
    pressure_medication=True,
)


@pytest.mark.parametrize(
    ("score", "grade", "band"),
    [
        (0, "A0", 0), (0.01, "A1", 1), (10, "A1", 1), (10.1, "A1", 2), (99.9, "A1", 2),
        (99.999999, "A2", 2), (100, "A2", 2), (100.1, "A2", 3), (299.9, "A2", 3), (300, "A3", 3),
        (400, "A3", 3), (400.1, "A3", 4), (1000, "A3", 4), (1000.1, "A3", 5),
    ],
)  # fmt: skip
def test_both_scales_at_every_boundary(score, grade, band):
    assert (categories.cac_drs(score), categories.severity(score)) == (
        grade,
        categories.SEVERITIES[band],
    )


@pytest.mark.parametrize(
    ("sex", "bounds"), [("male", (1600, 2000, 3000)), ("female", (800, 1200, 1600))]
)
def test_the_valve_grades_at_every_boundary(sex, bounds):
    grades = [categories.valve_grade(bound + step, sex) for bound in bounds for step in (-0.1, 0)]
    assert grades == [
        "unlikely",
        "indeterminate",
        "indeterminate",
        "likely",
        "likely",
        "very likely",
    ]


@pytest.mark.parametrize(
    ("score", "age", "sex", "band"),
    [
        (0, 45, "female", "no calcium"),
        (0.5, 45, "female", "50th to 75th"),
        (12.9, 64.9, "male", "below 25th"),
        (13, 60, "male", "25th to 50th"),
        (994, 60, "male", "90th or above"),
        (5, 29, "male", None),
        (5, 91, "male", None),
    ],
)
def test_hoff_bands(score, age, sex, band):
    assert hoff.hoff_band(score, age, sex) == band


def test_the_tables_equal_the_reference(shared):
    ranks = ("p25", "p50", "p75", "p90")
    for row in csv.DictReader(
        (shared / "reference" / "hoff2001_percentiles.csv").read_text().splitlines()
    ):
        for age in (row["age_min"], row["age_max"]):
            assert hoff.cut_offs(int(age), row["sex"]) == tuple(int(row[rank]) for rank in ranks)
    for row in csv.DictReader(
        (shared / "reference" / "mesa2006_percentiles_by_age.csv").read_text().splitlines()
    ):
        ours = mesa.percentile_table(row["ethnicity"], row["sex"])[int(row["age"]) - 45]
        assert ours == [int(row[column]) for column in ("percent_nonzero", *ranks)]


@pytest.mark.parametrize(
    ("ethnicity", "sex", "age", "score", "official"),
    [
        ("chinese", "female", 46, 35, 97),
        ("black", "female", 62, 120, 91),
        ("hispanic", "male", 70, 450, 84),
        ("white", "male", 72, 1200, 85),
        ("white", "male", 55, 0, 0),
    ],
)
def test_mesa_percentiles_against_the_official_calculator(ethnicity, sex, age, score, official):
    rank = mesa.percentile(score, age, sex, ethnicity)
    assert rank is None if official > 90 else abs(rank - official) <= 3


@pytest.mark.parametrize(
    ("score", "percent"), [(None, 8.61), (0, 3.06), (100, 10.43), (1000, 18.67)]
)
def test_mesa_risk_on_the_worked_example(score, percent):
    assert mesa.ten_year_risk_percent(score, 70, "male", "hispanic", FACTORS) == pytest.approx(
        percent, abs=0.01
    )


def test_arterial_age():
    assert [round(mesa.arterial_age(score), 1) for score in (0, 100, 1000)] == [39.1, 72.6, 89.2]


def changed(result, score=None, *, settings=None, scan=None, **fields):
    provenance = replace(
        result.provenance, settings=replace(result.provenance.settings, **settings or {})
    )
    total = result.total if score is None else replace(result.total, agatston=score)
    result = replace(
        result,
        **{"estimate": False} | fields,
        total=total,
        provenance=provenance,
        scan=replace(result.scan, **scan or {}),
    )
    return replace(result, risk=interpret(result))


KNOWN = {"age": 70, "sex": "male", "ethnicity": "hispanic", "risk_factors": FACTORS}


def test_a_standard_scan_gets_everything(heart_result):
    risk = changed(heart_result, 100, settings=KNOWN, scan={"age": 30, "sex": "female"}).risk
    assert (risk.category, risk.hoff_band, risk.ten_year_risk_percent) == (
        "A2/N3",
        "25th to 50th",
        10.43,
    )
    assert (risk.aortic_stenosis, risk.withheld) == ("unlikely", {})


@pytest.mark.parametrize(
    ("unknown", "figure", "reason"),
    [
        ({"age": None}, "hoff_band", "age not known"),
        ({"age": 999}, "hoff_band", "age 999 is outside 30 to 90"),
        ({"age": 40}, "mesa_percentile", "age 40 is outside 45 to 84"),
        ({"sex": None}, "aortic_stenosis", "sex not known"),
        ({"ethnicity": None}, "mesa_percentile", "ethnicity not given"),
        ({"ethnicity": "other"}, "mesa_percentile", "MESA has no figures for this ethnicity"),
        (
            {"risk_factors": replace(FACTORS, smoker=None)},
            "ten_year_risk_percent",
            "smoker not given",
        ),
        (
            {"risk_factors": replace(FACTORS, cholesterol_mg_dl=55, hdl_mg_dl=190)},
            "ten_year_risk_percent",
            "HDL is not below the total cholesterol",
        ),
    ],
)
def test_what_cannot_be_said_says_why(heart_result, unknown, figure, reason):
    result = changed(heart_result, settings=KNOWN | unknown)
    assert (getattr(result.risk, figure), result.risk.withheld[figure]) == (None, reason)
    assert f"not shown ({reason})" in wording.interpretation(result).values()


def test_an_estimate_gets_only_its_category_and_an_incomplete_score_none(heart_result):
    estimate = changed(heart_result, 0, settings=KNOWN, estimate=True)
    assert (
        wording.category(estimate)
        == "Estimated CAC-DRS A0, none detected; small amounts not excluded"
    )
    assert (estimate.risk.hoff_band, estimate.risk.arterial_age, estimate.risk.aortic_stenosis) == (
        None,
    ) * 3
    incomplete = changed(heart_result, settings=KNOWN, incomplete=("a stent",)).risk
    assert (incomplete.category, incomplete.mesa_percentile, incomplete.ten_year_risk_percent) == (
        None,
    ) * 3


def test_no_vessel_count_where_the_left_main_is_merged(heart_result):
    assert (
        changed(
            heart_result, 150, vessels=heart_result.vessels | {"LM": None, "LAD": None}
        ).risk.category
        == "A2"
    )


@pytest.mark.parametrize(
    ("header", "age"),
    [
        ({"PatientAge": "064Y"}, 64),
        ({"PatientAge": "000Y"}, None),
        ({"PatientAge": "999Y"}, None),
        ({"PatientBirthDate": "19550201"}, 64),
        ({"PatientBirthDate": "19500101"}, None),
    ],
)
def test_age_from_the_header_unless_it_is_a_placeholder(tmp_path, header, age):
    assert read(save(slices_of(small_scan(), **header), tmp_path)).identity.age == age


def test_cholesterol_in_the_wrong_unit():
    with pytest.raises(cacscore.UsageError, match="unit"):
        RiskFactors(cholesterol_mg_dl=5.2)


def visits(result, before, after, **later):
    first = changed(result, before, scan={"patient_id": "1", "date": "2020-03-04"})
    second = changed(result, after, scan={"patient_id": "1", "date": "2024-03-04"} | later)
    return first, replace(second, provenance=replace(second.provenance, input_hash="another"))


@pytest.mark.parametrize(
    ("before", "after", "progressed", "beyond"),
    [
        (100, 156.25, True, True),
        (100, 156, False, True),
        (100, 149, False, False),
        (0, 11, True, False),
        (0, 12, True, True),
        (100, 40, False, True),
    ],
)
def test_progression(heart_result, before, after, progressed, beyond):
    found = cacscore.compare(*visits(heart_result, before, after))
    assert (found.progressed, found.beyond_rescan_variability["agatston"]) == (progressed, beyond)
    assert found.agatston["total"].per_year == pytest.approx((after - before) / 4)
    assert found.warnings == ()


def test_compare_refuses_two_patients_and_names_differences(heart_result):
    protocol = replace(heart_result.scan.protocol, kvp=100)
    pair = visits(heart_result, 10, 20, patient_id="2", protocol=protocol)
    with refused("different-patients"):
        cacscore.compare(*pair)
    assert "tube voltage unknown and 100" in cacscore.compare(*pair, same_patient=True).warnings[0]
    with pytest.raises(cacscore.UsageError, match="earlier"):
        cacscore.compare(*visits(heart_result, 10, 20)[::-1])


def test_the_compare_command(tmp_path, heart_file):
    cacscore.score(heart_file, tmp_path, min_area_mm2=8)
    done = cli("compare", tmp_path, heart_file, "--years", 2, "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Square-root rule: +" in done.stdout
    assert "minimum area 8" in " ".join(done.stdout.split())
    assert is_ours(tmp_path / "comparison.json", "comparison.json")


def test_compare_warns_of_another_model_and_of_possible_lesions(heart_result):
    possible = PossibleLesion(point_mm=(0, 0, 0), location="LAD", volume_mm3=4, confidence=0.4)
    later = replace(
        heart_result,
        provenance=replace(heart_result.provenance, model_hash="0123456789"),
        review=replace(heart_result.review, possible_lesions=(possible,)),
    )
    warnings = " ".join(cacscore.compare(heart_result, later, years=1).warnings)
    assert "and 01234567" in warnings
    assert "follow-up leaves out possible lesions" in warnings


def test_compare_says_when_it_is_given_one_scan_twice(heart_result):
    other = replace(heart_result, provenance=replace(heart_result.provenance, input_hash="0"))
    for followup in (heart_result, other):
        warnings = " ".join(cacscore.compare(heart_result, followup, years=2).warnings)
        assert ("the same scan" in warnings) == (followup is heart_result)


def test_compare_looks_beyond_a_dummy_id(heart_result):
    def visit(date, age, sex="male"):
        scan = replace(heart_result.scan, patient_id="ANON", date=date)
        return replace(heart_result, scan=scan, risk=replace(heart_result.risk, age=age, sex=sex))

    first = visit("2020-03-04", 60)
    with refused("different-patients", "sexes"):
        cacscore.compare(first, visit("2025-03-04", 65, "female"))
    for date, age, fits in (("2025-03-04", 66, True), ("2025-03-04", 75, False), (None, 50, False)):
        assert (
            any("ages" in each for each in cacscore.compare(first, visit(date, age)).warnings)
            != fits
        )
    for placeholder in ("1900-01-01", "2000-01-01", "9999-12-31"):
        assert cacscore.compare(visit(placeholder, 55), first).years is None


def test_dates_that_keep_only_the_year_are_named(heart_result):
    pair = [changed(heart_result, scan={"date": f"{year}-01-01"}) for year in (2019, 2020)]
    assert "only the years" in cacscore.compare(*pair).warnings[-1]
    assert "only the years" not in " ".join(cacscore.compare(*pair, years=1.6).warnings)


def test_years_that_contradict_the_dates_are_named(heart_result):
    pair = visits(heart_result, 10, 200)
    assert cacscore.compare(*pair, years=4.3).warnings == ()
    assert "does not fit --years 2." in cacscore.compare(*pair, years=2).warnings[0]
    assert "may be swapped" in cacscore.compare(*pair[::-1], years=4).warnings[0]


def test_the_mesa_percentile_is_that_of_the_score_as_shown():
    top = mesa.percentile_table("hispanic", "male")[70 - 45][-1]
    ranks = [mesa.percentile(top + more, 70, "male", "hispanic") for more in (-0.04, 0.04, 0.06)]
    assert ranks == [90, 90, None]


def test_compare_names_another_phase_and_a_short_interval(heart_result):
    protocol = replace(heart_result.scan.protocol, phase_percent=40.0)
    pair = visits(heart_result, 10, 20, date="2020-03-06", protocol=protocol, scanner_model="iCT")
    phase, interval = cacscore.compare(*pair).warnings
    assert "cardiac phase unknown and 40%; scanner unknown and iCT" in phase
    assert "rescan variability by 183." in interval


def test_compare_and_read_result_take_files_and_folders(tmp_path, heart_result):
    with refused("not-found", "result.json does not exist"):
        cacscore.read_result(tmp_path)
    first, second = visits(heart_result, 10, 30)
    (tmp_path / "result.json").write_bytes(encode_json(first))
    assert cacscore.read_result(tmp_path).total.agatston == 10
    for path in (tmp_path, str(tmp_path / "result.json")):
        assert cacscore.compare(path, second).agatston["total"].per_year == 5
    with pytest.raises(cacscore.UsageError, match="results or paths"):
        cacscore.compare(10, 30)


def test_risk_factors_as_a_dictionary():
    assert make_job("scan", risk_factors=asdict(FACTORS)).settings.risk_factors == FACTORS
    for wrong, named in (({"hdl": 50}, "hdl_mg_dl.*not 'hdl'"), ("smoker", "a dictionary")):
        with pytest.raises(cacscore.UsageError, match=named):
            cacscore.score("scan", risk_factors=wrong)


def test_ethnicity_as_the_omb_and_nih_spell_it():
    groups = {
        "Black or African American": "black",
        "Black/African-American": "black",
        "Non-Hispanic Black": "black",
        "White, not of Hispanic origin": "white",
        "Hispanic or Latino": "hispanic",
        "American Indian or Alaska Native": "other",
        "Asian": "other",
        "Not Hispanic or Latino": None,
        "Unknown or Not Reported": None,
        "N/A": None,
    }
    assert {text: parse_ethnicity(text) for text in groups} == groups
    for text in ("White/Black", "Non-white", "1"):
        with pytest.raises(cacscore.UsageError, match="must be one of"):
            parse_ethnicity(text)
