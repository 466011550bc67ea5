from app.models import Clip, Level
from sqlalchemy import select
from sqlalchemy.orm import Session

MOSSY_KEEP = """
    #################### #...o...#,,,,,,,,,,# #.......#,,o,,,~~,,# #..##...#,,,,,~~~~,#
    #..##........,~~~~,# #.............,~~,,# #,,...####.....,,,,# #,,,..#o.#.........#
    #~~,..#..#...##..o.# #~~~,........##....# #~~~~,..o..........# ####################
"""
TIDE_POOLS = """
    ~~~~~~~~~~~~~~~~~~~~ ~~....,,~~~~~~,,,~~~ ~..o...,,~~~~,,o,,~~ ~.......,~~~~,,,,,~~
    ~~..##.........,,~~~ ~~~.##..~~~~....~~~~ ~~~....~~~~~~..~~~~~ ~~,,...~~~~~~...~~~~
    ~,,,,...~~~~..#..o~~ ~,o,,.........#...~~ ~~,,~~~~...~~....~~~ ~~~~~~~~~~~~~~~~~~~~
"""
COIN_VAULT = """
    #################### #........##........# #.######.##.######.# #.#o...#....#...o#.#
    #.#.##.######.##.#.# #...#....oo....#...# #...#....oo....#...# #.#.##.##..##.##.#.#
    #.#o...#....#...o#.# #.######.~~.######.# #........~~........# ####################
"""
SAMPLES = [
    ("Mossy Keep", 120, MOSSY_KEEP, "C4 E4 G4 C5"),
    ("Tide Pools", 90, TIDE_POOLS, "A4 G4 E4 D4 E4 G4"),
    ("Coin Vault", 160, COIN_VAULT, "E4 G4 B4 C5 B4 G4 A4 E4"),
]


def seed(db: Session) -> None:
    """Give an empty library its sample levels."""
    if db.scalar(select(Level.id).limit(1)):
        return
    for name, tempo, rows, tune in SAMPLES:
        clips = [Clip(note=note, beat=2 * i) for i, note in enumerate(tune.split())]
        db.add(Level(name=name, tempo=tempo, tiles="".join(rows.split()), clips=clips))
