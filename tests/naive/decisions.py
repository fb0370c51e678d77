"""Decisions by brute force."""

from itertools import product


def compute_optimal_policy_utility(utilities, probabilities, results):
    """The maximum expected utility over all policies that map each result to an action."""
    return max(
        sum(
            probabilities[condition]
            * results.at[result, condition]
            * utilities.at[action, condition]
            for result, action in zip(results.index, policy, strict=True)
            for condition in utilities.columns
        )
        for policy in product(utilities.index, repeat=len(results))
    )


def compute_optimal_action_utility(utilities, probabilities):
    return max(
        sum(probabilities[condition] * utilities.at[action, condition] for condition in utilities)
        for action in utilities.index
    )
