"""Makes DICOM series from scans."""

import copy

import numpy as np
from pydicom import Dataset, dcmwrite, uid
from pydicom.dataset import FileMetaDataset

STUDY_UID = "1.2.826.0.1.3680043.8.498.1"


def slices_of(scan, **attributes):
    """One dataset for each slice, from the feet up. An attribute given as None is left out."""
    _, column_mm, row_mm = scan.grid.steps_mm
    pixel_mm = np.linalg.norm([column_mm, row_mm], axis=1)
    common = {
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "PatientID": "patient-1",
        "StudyDate": "20200131",
        "StudyTime": "120000",
        "StudyID": "1",
        "StudyInstanceUID": STUDY_UID,
        "SeriesInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": f"{STUDY_UID}.1",
        "SeriesNumber": 1,
        "KVP": 120,
        "CardiacSynchronizationTechnique": "PROSPECTIVE",
        "SliceThickness": round(scan.thickness_mm, 4),
        "PixelSpacing": decimals(pixel_mm),
        "ImageOrientationPatient": decimals([*row_mm / pixel_mm[1], *column_mm / pixel_mm[0]]),
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
    } | attributes
    datasets = []
    for index, hu in enumerate(scan.hu):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.SOPInstanceUID = uid.generate_uid()
        dataset.InstanceNumber = index + 1
        dataset.ImagePositionPatient = decimals(scan.grid.map_indices_to_patient([index, 0, 0]))
        set_pixels(dataset, (hu + 1024).astype(np.uint16))
        for keyword, value in common.items():
            if value is not None:
                setattr(dataset, keyword, value)
        datasets.append(dataset)
    return datasets


def decimals(values):
    return [f"{value:.6f}" for value in values]


def set_pixels(dataset, stored, bits_stored=16):
    dataset.set_pixel_data(
        np.ascontiguousarray(stored), "MONOCHROME2", bits_stored, generate_instance_uid=False
    )


def save(datasets, folder, name="{:03d}.dcm"):
    for index, dataset in enumerate(datasets):
        path = folder / name.format(index)
        path.parent.mkdir(parents=True, exist_ok=True)
        dcmwrite(path, dataset, enforce_file_format=True)
    return folder


def as_enhanced(datasets):
    """One Enhanced CT object, with geometry and rescale only in its functional groups."""

    def group(source, **macros):
        item = Dataset()
        for sequence, keywords in macros.items():
            macro = Dataset()
            for keyword in keywords:
                macro.add(source[keyword])
            setattr(item, sequence, [macro])
        return item

    shared = {
        "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness"],
        "PlaneOrientationSequence": ["ImageOrientationPatient"],
        "CTXRayDetailsSequence": ["KVP"],
    }
    per_frame = {
        "PlanePositionSequence": ["ImagePositionPatient"],
        "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
    }
    enhanced = copy.deepcopy(datasets[0])
    enhanced.SOPClassUID = uid.EnhancedCTImageStorage
    enhanced.SharedFunctionalGroupsSequence = [group(datasets[0], **shared)]
    enhanced.PerFrameFunctionalGroupsSequence = [group(each, **per_frame) for each in datasets]
    set_pixels(enhanced, np.array([each.pixel_array for each in datasets]))
    for keywords in (*shared.values(), *per_frame.values()):
        for keyword in keywords:
            del enhanced[keyword]
    return enhanced
