from ednet_gym import ope


def estimate(data, policy):
    if hasattr(policy, "act"):  # it cannot value a policy with a memory
        return None
    return ope.wpdis(data, policy, min_ess=0, resamples=200)
