"""One colour for each label, everywhere. Calcium has Okabe and Ito's, for colour-blind readers."""

from cacscore.labels import Label

_ELSEWHERE = "#0072B2"
COLOURS = {
    Label.LM: "#CC79A7",
    Label.LAD: "#E69F00",
    Label.LM_LAD: "#E69F00",
    Label.LCX: "#56B4E9",
    Label.RCA: "#009E73",
    Label.CORONARY: "#D55E00",
    Label.ASCENDING_AORTA: _ELSEWHERE,
    Label.DESCENDING_AORTA: _ELSEWHERE,
    Label.AORTIC_VALVE: _ELSEWHERE,
    Label.MITRAL_ANNULUS: _ELSEWHERE,
    Label.HARDWARE: "#7A6FAC",
}
DOUBT_COLOUR = "#F0E442"
COLOUR_OF_KEY = {label.key: colour for label, colour in COLOURS.items()}
