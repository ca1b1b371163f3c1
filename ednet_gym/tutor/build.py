from ednet_gym.building import build

__all__ = ["build"]
