from ednet_gym import ope


def estimate(data, policy):
    return ope.model_based(data, policy, min_ess=0, resamples=0)
