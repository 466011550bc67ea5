import { Brush, Square, Undo2 } from "lucide-react";
import { type PointerEvent, useRef, useState } from "react";
import { Board } from "./Board";
import { at, type Level, Problem, useLevelChange } from "./shared";
import { type Cell, clamp, COLOURS, COLUMNS, line, paint, rectangle, ROWS, TILES } from "./tiles";

type Stroke = { start: Cell; last: Cell; before: string; after: string };

function cellUnder(event: PointerEvent): Cell {
  const box = event.currentTarget.getBoundingClientRect();
  return {
    x: clamp(Math.floor(((event.clientX - box.left) / box.width) * COLUMNS), COLUMNS),
    y: clamp(Math.floor(((event.clientY - box.top) / box.height) * ROWS), ROWS),
  };
}

export function MapEditor({ level }: { level: Level }) {
  const [draft, setDraft] = useState<string>();
  const [history, setHistory] = useState<string[]>([]);
  const [tool, setTool] = useState<"brush" | "rectangle">("brush");
  const [tile, setTile] = useState<string>(TILES.Wall);
  const stroke = useRef<Stroke>(null);
  const change = useLevelChange();
  const tiles = draft ?? level.tiles;
  // Only the changed cells are sent, so that a colleague's strokes stay.
  const save = (from: string, to: string) =>
    change.mutate({ ...at(level.id), body: { tiles: [...to].map((cell, i) => (cell === from[i] ? "?" : cell)).join("") } });

  function begin(event: PointerEvent) {
    if (event.button !== 0) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    stroke.current = { start: cellUnder(event), last: cellUnder(event), before: tiles, after: tiles };
    extend(event);
  }

  function extend(event: PointerEvent) {
    if (!stroke.current) return;
    const { start, last, before, after } = stroke.current;
    const cell = cellUnder(event);
    const next = tool === "brush" ? paint(after, line(last, cell), tile) : paint(before, rectangle(start, cell), tile);
    stroke.current = { start, last: cell, before, after: next };
    setDraft(next);
  }

  function finish() {
    const done = stroke.current;
    stroke.current = null;
    if (!done || done.after === done.before) return;
    setHistory([...history, done.before]);
    save(done.before, done.after);
  }

  function undo() {
    const previous = history.at(-1)!;
    setHistory(history.slice(0, -1));
    setDraft(previous);
    save(tiles, previous);
  }

  return (
    <section className="bench">
      <aside>
        <h2>Tool</h2>
        <button aria-pressed={tool === "brush"} onClick={() => setTool("brush")}><Brush /> Brush</button>
        <button aria-pressed={tool === "rectangle"} onClick={() => setTool("rectangle")}><Square /> Rectangle</button>
        <h2>Tile</h2>
        {Object.entries(TILES).map(([name, value]) => (
          <button key={name} aria-pressed={tile === value} onClick={() => setTile(value)}>
            <i style={{ background: COLOURS[value] }} /> {name}
          </button>
        ))}
        <h2>History</h2>
        <button disabled={history.length === 0} onClick={undo}><Undo2 /> Undo</button>
        <p role="status">{change.isPending ? "Saving…" : change.isSuccess && "Saved"}</p>
        <Problem error={change.error} />
      </aside>
      <Board className="editable" aria-label="Map" tiles={tiles} onPointerDown={begin} onPointerMove={extend} onPointerUp={finish} onPointerCancel={finish} />
    </section>
  );
}
