"""English function words."""

_WORDS = """
    a about after again all also am an and any are aren as at be because been before being between both but by
    can could couldn d did didn do does doesn doing don during each for from had has hasn have haven having he
    her here hers him his how i if in into is isn it its just ll m many me might more most much must my myself
    no nor not of on once only or other our ours re s she should shouldn so some such t than that the their
    them then there these they this those through to too until us ve very was wasn we were weren what when
    where which while who whom whose why will with would wouldn you your yours
"""
ENGLISH_STOP_WORDS = frozenset(_WORDS.split())
