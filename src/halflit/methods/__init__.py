"""Learning methods. Each is a short recipe of `halflit.ingredients`."""

from halflit.methods.anchored import AnchoredMixMatch
from halflit.methods.distillation import Committee, LabelSpreading, Poisson
from halflit.methods.entropy_minimization import EntropyMinimization
from halflit.methods.fast_mixmatch import FastMixMatch
from halflit.methods.fixmatch import FixMatch
from halflit.methods.flexmatch import FlexMatch
from halflit.methods.freematch import FreeMatch
from halflit.methods.ict import ICT
from halflit.methods.mean_teacher import MeanTeacher
from halflit.methods.method import Method, SemiSupervised, TargetMatching
from halflit.methods.mixmatch import MixMatch
from halflit.methods.pi_model import PiModel
from halflit.methods.pseudo_label import PseudoLabel
from halflit.methods.step import Batch, Plan, Step
from halflit.methods.supervised import Supervised
from halflit.methods.temporal_ensembling import TemporalEnsembling
from halflit.methods.vat import VAT

METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        Supervised(),
        EntropyMinimization(),
        PseudoLabel(),
        PiModel(),
        TemporalEnsembling(),
        MeanTeacher(),
        VAT(),
        ICT(),
        MixMatch(),
        AnchoredMixMatch(),
        FastMixMatch(),
        FixMatch(),
        FlexMatch(),
        FreeMatch(),
        LabelSpreading(),
        Poisson(),
        Committee(),
    )
}

__all__ = [
    "ICT",
    "METHODS",
    "VAT",
    "AnchoredMixMatch",
    "Batch",
    "Committee",
    "EntropyMinimization",
    "FastMixMatch",
    "FixMatch",
    "FlexMatch",
    "FreeMatch",
    "LabelSpreading",
    "MeanTeacher",
    "Method",
    "MixMatch",
    "PiModel",
    "Plan",
    "Poisson",
    "PseudoLabel",
    "SemiSupervised",
    "Step",
    "Supervised",
    "TargetMatching",
    "TemporalEnsembling",
]
