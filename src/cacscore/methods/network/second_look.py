"""Amends the first look's chances in noisy or sharpened scans, by a close look at each."""

import numpy as np

from cacscore.anatomy.edges import RINGS_ABOVE_HU
from cacscore.grid import Array
from cacscore.inference import Network, probability
from cacscore.methods.candidates import Search
from cacscore.methods.network.close_ups import CORONARY_ODDS, FINE_NOISE, measure_closely
from cacscore.methods.network.ringing import chance_if_softened
from cacscore.scoring.regions import Regions

LOOK_ABOVE = 0.02
# Where there is little noise, it would turn down faint, smeared calcium too.
_QUIET_HU, _NOISY_HU = 11.0, 14.0
# There it still knows which lesions deserve a reader's look.
_SAY_IN_CONFIDENCE = 0.7
# Heavy noise in the blood makes far more specks for each true one than training had.
_HEAVY_HU, _STRETCHES, _SURE_LOG_ODDS = (40.0, 60.0), (1.0, 2.5), np.log(4)


def second_look(
    network: Network, search: Search, regions: Regions, coronary: Array, other: Array
) -> Array:
    """`[2, region]` chances of being coronary: those to count by, and those to report."""
    amended, chosen = np.array([coronary, coronary]), coronary > LOOK_ABOVE
    if chosen.any():
        regions, rings = regions.select(chosen), search.overshoot_hu > RINGS_ABOVE_HU
        measures = measure_closely(search, regions, coronary[chosen], other[chosen])
        trust = np.interp(np.exp(measures[:, FINE_NOISE]), (_QUIET_HU, _NOISY_HU), (0, 1))
        if rings:
            trust[:] = 1
        first, amendments = measures[:, CORONARY_ODDS], network.run_batch(measures=measures)
        log_odds = first + trust * amendments
        # Of hundreds of specks a few look sure by chance, and one would lift a score from zero.
        log_odds = np.minimum(log_odds, log_odds / (1 + trust))
        stretch = np.interp(search.noise_hu, _HEAVY_HU, _STRETCHES)
        log_odds -= (stretch - 1) * np.maximum(_SURE_LOG_ODDS - log_odds, 0)
        wary = np.minimum(log_odds, first + _SAY_IN_CONFIDENCE * amendments)
        at_most = chance_if_softened(search, regions) if rings else 1
        amended[:, chosen] = np.minimum(probability([log_odds, wary]), at_most)
    return amended
