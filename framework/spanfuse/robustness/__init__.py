"""How a fitted model holds up under noise and attack, and the changes that it is certain to survive."""

from spanfuse.robustness.attacks import fgsm, pgd
from spanfuse.robustness.certificates import Certificate, certify
from spanfuse.robustness.noise import input_noise, masked_features, weight_noise

__all__ = ["Certificate", "certify", "fgsm", "input_noise", "masked_features", "pgd", "weight_noise"]
