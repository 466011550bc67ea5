import { RotateCcw } from "lucide-react";
import { useEffect, useState } from "react";
import { Board } from "./Board";
import type { Level } from "./shared";
import { type Cell, cellAt, clamp, COLUMNS, indexOf, isOpen, paint, ROWS, TILES } from "./tiles";

type Game = { tiles: string; hero?: Cell };
const STEP_MS = 130;
const DIRECTIONS: Record<string, Cell> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

const coinsIn = (tiles: string) => tiles.split(TILES.Coin).length - 1;

function enter(tiles: string, hero: Cell): Game {
  return { hero, tiles: tiles[indexOf(hero)] === TILES.Coin ? paint(tiles, [hero], TILES.Eraser) : tiles };
}

function newGame(tiles: string): Game {
  const start = [...tiles].findIndex(isOpen);
  return start < 0 ? { tiles } : enter(tiles, cellAt(start));
}

function step(game: Game, by: Cell): Game {
  if (!game.hero) return game;
  const next = { x: clamp(game.hero.x + by.x, COLUMNS), y: clamp(game.hero.y + by.y, ROWS) };
  return isOpen(game.tiles[indexOf(next)]) ? enter(game.tiles, next) : game;
}

export function Play({ level }: { level: Level }) {
  const [game, setGame] = useState(() => newGame(level.tiles));
  const total = coinsIn(level.tiles);
  const left = coinsIn(game.tiles);

  useEffect(() => {
    const held = new Map<string, number>();
    function press(event: KeyboardEvent) {
      const direction = DIRECTIONS[event.key];
      if (!direction) return;
      event.preventDefault();
      if (held.has(event.key)) return;
      const walk = () => setGame((current) => step(current, direction));
      walk();
      held.set(event.key, window.setInterval(walk, STEP_MS));
    }
    function release({ key }: { key: string }) {
      clearInterval(held.get(key));
      held.delete(key);
    }
    const releaseAll = () => held.forEach((_, key) => release({ key }));
    const listening = new AbortController();
    addEventListener("keydown", press, { signal: listening.signal });
    addEventListener("keyup", release, { signal: listening.signal });
    addEventListener("blur", releaseAll, { signal: listening.signal });
    return () => {
      listening.abort();
      releaseAll();
    };
  }, []);

  return (
    <section className="bench">
      <aside>
        <h2>Coins</h2>
        <p className="score">{total - left} of {total}</p>
        {total > 0 && left === 0 && <p role="status">Level cleared!</p>}
        <h2>Hero</h2>
        <p className="hint">{game.hero ? `Column ${game.hero.x + 1}, row ${game.hero.y + 1}` : "There is nowhere to stand."}</p>
        <p className="hint">Hold the arrow keys to walk.</p>
        <button onClick={() => setGame(newGame(level.tiles))}><RotateCcw /> Start over</button>
      </aside>
      <Board aria-label="Game" {...game} />
    </section>
  );
}
