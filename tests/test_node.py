"""The node between real peers on loopback: dcmtk sends, and Orthanc archives."""

import io
import json
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from pydicom import dcmread
from pynetdicom import AE
from pynetdicom.sop_class import Verification

from cacscore import read_result
from cacscore.isolation import Scorer
from cacscore.job import Job
from cacscore.node.config import Peer, Tls
from cacscore.node.scoring import bring_up_to_date
from cacscore.node.sending import NotDeliveredError, _send
from cacscore.node.spool import Spool, SpoolFullError
from cacscore.review.session import Session
from cacscore.writers.outputs import SR_NAME
from tests.support.data import cli, small_scan
from tests.support.dicom import save, slices_of
from tests.support.programs import free_port, program, running, serving, wait_for


class Orthanc:
    def __init__(self, folder):
        self.folder, self.dicom_port, self.http_port = folder, free_port(), free_port()
        self.destination = f"ARCHIVE@127.0.0.1:{self.dicom_port}"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    @contextmanager
    def up(self):
        storage = str(self.folder / "orthanc")
        settings = {
            "StorageDirectory": storage,
            "IndexDirectory": storage,
            "DicomAet": "ARCHIVE",
            "DicomPort": self.dicom_port,
            "HttpPort": self.http_port,
            "RemoteAccessAllowed": False,
        }
        (self.folder / "orthanc.json").write_text(json.dumps(settings))
        with running(program("Orthanc"), self.folder / "orthanc.json", stderr=subprocess.DEVNULL):
            wait_for(lambda: self.get("system"))
            yield

    def get(self, path):
        try:
            with self.opener.open(f"http://127.0.0.1:{self.http_port}/{path}") as response:
                return response.read()
        except OSError:
            return None

    def holding(self, count):
        """Its instances, once there are this many."""
        wait_for(lambda: len(json.loads(self.get("instances"))) >= count)
        instances = [
            dcmread(io.BytesIO(self.get(f"instances/{each}/file")))
            for each in json.loads(self.get("instances"))
        ]
        assert len(instances) == count
        return instances


@pytest.fixture
def orthanc(tmp_path):
    return Orthanc(tmp_path)


def node(folder, *options, quiet_s=1):
    return serving("node", "-o", folder / "node", "--port", 0, "--quiet", quiet_s, *options)


def call(name, port, *arguments):
    return subprocess.run(
        [program(name), "127.0.0.1", port, *map(str, arguments)],
        capture_output=True,
        env={"TCP_NODELAY": "1"},
    ).returncode


def reports(instances):
    return sorted(
        (each for each in instances if each.Modality == "SR"), key=lambda each: each.ContentTime
    )


def words(report):
    return " ".join(each.value for each in report.iterall() if each.keyword == "TextValue")


def predecessors(report):
    return [
        each.ReferencedSeriesSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID
        for each in report.PredecessorDocumentsSequence
    ]


def assert_delivered(orthanc, philips):
    instances = orthanc.holding(4)
    assert {each.StudyInstanceUID for each in instances} == {
        dcmread(next(philips.iterdir())).StudyInstanceUID
    }
    assert sorted(each.Modality for each in instances) == ["DOC", "OT", "SEG", "SR"]
    assert "Agatston score 147.2" in words(reports(instances)[0])


def test_results_arrive_in_the_same_study_and_a_resend_adds_nothing(tmp_path, orthanc, philips):
    with orthanc.up(), node(tmp_path, "--destination", orthanc.destination) as (_, port):
        assert call("echoscu", port) == 0
        assert call("storescu", port, *philips.iterdir()) == 0
        assert_delivered(orthanc, philips)
        (outcome,) = tmp_path.glob("node/results/[!.]*/.outcome.json")
        before = outcome.read_bytes()
        assert call("storescu", port, "--propose-rle", "-aet", "AGAIN", *philips.iterdir()) == 0
        extra = slices_of(
            small_scan(),
            PatientID="philips-gated",
            StudyInstanceUID=orthanc.holding(4)[0].StudyInstanceUID,
            StudyDate=orthanc.holding(4)[0].StudyDate,
            SeriesNumber=99,
            ContrastBolusAgent="yes",
        )
        assert call("storescu", port, *save(extra, tmp_path / "extra").iterdir()) == 0
        wait_for(lambda: outcome.read_bytes() != before)
        time.sleep(1.5)
        assert_delivered(orthanc, philips)


def test_killed_after_the_last_image(tmp_path, orthanc, philips):
    with orthanc.up():
        with node(tmp_path, "--destination", orthanc.destination, quiet_s=600) as (process, port):
            assert call("storescu", port, *philips.iterdir()) == 0
            process.kill()
        with node(tmp_path, "--destination", orthanc.destination):
            assert_delivered(orthanc, philips)


def test_the_archive_is_down_at_first_and_nothing_undelivered_expires(tmp_path, orthanc, philips):
    with node(tmp_path, "--destination", orthanc.destination, "--keep-days", 0) as (_, port):
        assert call("storescu", port, *philips.iterdir()) == 0
        wait_for(lambda: list(tmp_path.glob("node/results/[!.]*/result.json")))
        time.sleep(2)
        with orthanc.up():
            assert_delivered(orthanc, philips)
            wait_for(lambda: not list(tmp_path.glob("node/*/*")))


def test_a_refusal_is_reported_and_a_late_slice_supersedes_it(tmp_path, orthanc, heart_scan):
    files = sorted(save(slices_of(heart_scan[0]), tmp_path / "scan").iterdir())
    late = files.pop(24)
    with orthanc.up(), node(tmp_path, "--destination", orthanc.destination) as (_, port):
        call("storescu", port, *files)
        (notice,) = reports(orthanc.holding(2))
        assert "missing-slices" in words(notice)
        assert "NumericValue" not in [element.keyword for element in notice.iterall()]
        call("storescu", port, late)
        assert predecessors(reports(orthanc.holding(6))[1]) == [notice.SOPInstanceUID]


def test_a_held_result_is_sent_once_it_is_reviewed(tmp_path, orthanc, heart_scan):
    with orthanc.up(), node(tmp_path, "--destination", orthanc.destination, "--hold") as (_, port):
        call("storescu", port, *save(slices_of(heart_scan[0]), tmp_path / "scan").iterdir())
        (result,) = wait_for(lambda: list(tmp_path.glob("node/results/[!.]*/result.json")))
        time.sleep(1.5)
        orthanc.holding(0)
        Session(result.parent).save("Tester")
        assert [each.VerificationFlag for each in reports(orthanc.holding(4))] == ["VERIFIED"]


def test_what_was_delivered_expires_though_later_results_are_held(tmp_path, orthanc, heart_scan):
    with orthanc.up():
        with node(tmp_path, "--destination", orthanc.destination) as (_, port):
            call("storescu", port, *save(slices_of(heart_scan[0]), tmp_path / "scan").iterdir())
            sent = wait_for(lambda: list(tmp_path.glob("node/results/[!.]*/.sent")))[0]
            wait_for(lambda: len(sent.read_text().split()) == 4)
        with node(tmp_path, "--destination", orthanc.destination, "--hold", "--keep-days", 0):
            wait_for(lambda: not list(tmp_path.glob("node/*/*")))
        orthanc.holding(4)


def test_a_refusal_is_sent_again_under_a_corrected_name(tmp_path, orthanc):
    datasets = slices_of(small_scan(), PatientName="Wrong^Name")
    with orthanc.up(), node(tmp_path, "--destination", orthanc.destination) as (_, port):
        call("storescu", port, *save(datasets, tmp_path / "first").iterdir())
        orthanc.holding(2)
        for dataset in datasets:
            dataset.PatientName = "Right^Name"
        call("storescu", port, *save(datasets, tmp_path / "second").iterdir())
        assert reports(orthanc.holding(4))[1].PatientName == "Right^Name"


def test_compressed_images_are_taken_as_they_are(tmp_path, shared):
    with node(tmp_path) as (_, port):
        assert (
            call(
                "storescu",
                port,
                "--propose-jls-lossless",
                *(shared / "dicom" / "siemens-chest").iterdir(),
            )
            == 0
        )
        (result,) = wait_for(lambda: list(tmp_path.glob("node/results/[!.]*/result.json")))
        assert json.loads(result.read_text())["total"]["agatston"] == pytest.approx(265.1, rel=0.05)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_callers_the_spool_limit_and_uids_that_look_like_paths(tmp_path):
    files = sorted(
        save(slices_of(small_scan(), StudyInstanceUID="../../escape"), tmp_path / "scan").iterdir()
    )
    with node(tmp_path, "--caller", "SCANNER@127.0.0.1", "--spool-gb", 1.2e-5, quiet_s=600) as (
        _,
        port,
    ):
        assert call("storescu", port, "-aet", "OTHER", files[0]) != 0
        assert not list(tmp_path.glob("node/spool/*"))
        assert [call("storescu", port, "-aet", "SCANNER", file) == 0 for file in files[:3]] == [
            True,
            True,
            False,
        ]
    assert len(list(tmp_path.glob("node/spool/*/*.dcm"))) == 2
    assert not list(tmp_path.rglob("*escape*"))


def test_a_score_says_that_images_found_no_room_until_they_come_again(tmp_path, heart_scan):
    files = sorted(save(slices_of(heart_scan[0]), tmp_path / "sent").iterdir())
    spool, scorer = Spool(tmp_path, sum(each.stat().st_size for each in files)), Scorer(2)
    for path in files:
        spool.store("study", path.name, path.read_bytes())
    with pytest.raises(SpoolFullError):
        spool.store("study", "another", b"image")
    (study,) = spool.studies()

    def says_so():
        bring_up_to_date(study, Job(path=tmp_path, outputs=("json", "dicom")), scorer, 120)
        return "no room for some images" in words(dcmread(study.results / SR_NAME))

    assert says_so()
    Spool(tmp_path, 1e9).store("study", "another", b"image")
    assert not says_so()
    scorer.close()


def test_a_node_that_is_stopped_ends_open_associations(tmp_path):
    caller = AE()
    caller.add_requested_context(Verification)
    with node(tmp_path) as (process, port):
        association = caller.associate("127.0.0.1", int(port))
        assert association.is_established
        process.terminate()
        wait_for(lambda: association.is_aborted, seconds=30)  # Left idle, it would last 60.
        assert process.wait(30) == 0


def test_any_address_but_loopback_needs_callers(tmp_path):
    done = cli("node", "-o", tmp_path, "--bind", "0.0.0.0")
    assert done.returncode == 2
    assert "--caller" in done.stderr


def self_signed(folder, name):
    key, certificate = folder / "key.pem", folder / "cert.pem"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName={name}"
    subprocess.run(
        [program("openssl"), *request.split(), "-keyout", key, "-out", certificate],
        capture_output=True,
        check=True,
    )
    return key, certificate


def test_the_log_says_why_a_destination_fails_tls(tmp_path, caplog):
    (key, certificate), port = self_signed(tmp_path, "DNS:archive.invalid"), free_port()
    tls = Tls(certificate=certificate, key=key, authority=certificate)
    config = SimpleNamespace(title="A", destination=Peer("B", "127.0.0.1", port), tls=tls)

    def is_explained():
        with pytest.raises(NotDeliveredError):
            list(_send(slices_of(small_scan())[:1], config))
        return [each for each in caplog.messages if each.startswith("No TLS")]

    with running(program("storescp"), "+tls", key, certificate, "+cf", certificate, port):
        assert "IP address mismatch" in wait_for(is_explained)[0]


def test_tls_in_both_directions(tmp_path):
    (key, certificate), archive_port = self_signed(tmp_path, "IP:127.0.0.1"), free_port()
    secure = ("+tls", key, certificate, "+cf", certificate)
    (received := tmp_path / "received").mkdir()
    with (
        running(program("storescp"), *secure, "-od", received, archive_port),
        node(
            tmp_path,
            "--tls-cert",
            certificate,
            "--tls-key",
            key,
            "--tls-ca",
            certificate,
            "--destination",
            f"A@127.0.0.1:{archive_port}",
        ) as (_, port),
        socket.create_connection(("127.0.0.1", int(port))),  # A silent caller holds up no other.
    ):
        assert call("echoscu", port) != 0
        assert (
            call(
                "storescu",
                port,
                *secure,
                *save(slices_of(small_scan()), tmp_path / "scan").iterdir(),
            )
            == 0
        )
        wait_for(lambda: len(list(received.iterdir())) == 2)


def test_a_review_outlives_corrected_headers_a_late_slice_and_retention(tmp_path, heart_scan):
    template = Job(path=tmp_path, outputs=("json", "mask", "dicom"))
    spool, scorer, datasets = Spool(tmp_path, 1e9), Scorer(2), slices_of(heart_scan[0])

    def receive(images):
        for path in list(save(images, tmp_path / "sent").glob("*.dcm")):
            spool.store("study", dcmread(path).SOPInstanceUID, path.read_bytes())
            path.unlink()
        (study,) = spool.studies()
        bring_up_to_date(study, template, scorer, 600)
        return study, read_result(study.results / "result.json")

    Session(receive(datasets[:-1])[0].results).save("Tester")
    for dataset in datasets:
        dataset.AccessionNumber = "corrected"
    _, result = receive(datasets[:-1])
    assert (result.scan.accession_number, result.review.state) == ("corrected", "reviewed")
    for dataset in datasets:
        dataset.PatientName = "Corrected^Name"
    study, _ = receive(datasets[:-1])
    assert dcmread(study.results / "dicom" / "cacscore-sr.dcm").PatientName == "Corrected^Name"
    study, result = receive(datasets[-1:])
    assert result.review.state == "unreviewed"
    assert "review of the earlier report" in words(
        dcmread(study.results / "dicom" / "cacscore-sr.dcm")
    )
    assert spool.remove_if_older(study, 0)
    assert receive(datasets[:-1])[1].review.state == "reviewed"
    scorer.close()


def test_a_later_versions_judgement_does_not_send_a_study_again(tmp_path, heart_scan):
    template = Job(path=tmp_path, outputs=("json", "mask", "dicom"))
    spool, scorer = Spool(tmp_path, 1e9), Scorer(2)

    def receive(datasets):
        for path in save(datasets, tmp_path / f"sent-{len(datasets)}").iterdir():
            spool.store("study", str(path), path.read_bytes())
        bring_up_to_date(spool.studies()[0], template, scorer, 120)
        return dcmread(spool.studies()[0].results / SR_NAME).SOPInstanceUID

    slices = slices_of(heart_scan[0], ManufacturerModelName="iCT 256")
    try:
        sent = receive(slices)
        path = spool.studies()[0].results / "result.json"
        earlier = json.loads(path.read_text())
        earlier["provenance"]["version"], earlier["scan"]["protocol"]["reasons"] = "0.1.0", ["x"]
        assert earlier["scan"].pop("scanner_model") == "iCT 256"
        path.write_text(json.dumps(earlier))
        assert receive(slices[:1]) == sent
    finally:
        scorer.close()
