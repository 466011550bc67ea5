export const COLUMNS = 20;
export const ROWS = 12;
export const TILES = { Wall: "#", Water: "~", Grass: ",", Coin: "o", Eraser: "." } as const;
export const COLOURS: Record<string, string> = {
  ".": "#efe3c2",
  "#": "#4a4458",
  "~": "#4f9bc4",
  ",": "#7fae5a",
  o: "#e9a820",
};

export type Cell = { x: number; y: number };

export const indexOf = ({ x, y }: Cell) => y * COLUMNS + x;
export const cellAt = (index: number): Cell => ({ x: index % COLUMNS, y: Math.floor(index / COLUMNS) });
export const clamp = (value: number, count: number) => Math.max(0, Math.min(count - 1, value));
export const isOpen = (tile: string) => tile !== TILES.Wall && tile !== TILES.Water;

export function paint(tiles: string, cells: Cell[], tile: string): string {
  const painted = [...tiles];
  for (const cell of cells) painted[indexOf(cell)] = tile;
  return painted.join("");
}

export function line(from: Cell, to: Cell): Cell[] {
  const steps = Math.max(Math.abs(to.x - from.x), Math.abs(to.y - from.y), 1);
  return Array.from({ length: steps + 1 }, (_, step) => ({
    x: Math.round(from.x + ((to.x - from.x) * step) / steps),
    y: Math.round(from.y + ((to.y - from.y) * step) / steps),
  }));
}

export function rectangle(from: Cell, to: Cell): Cell[] {
  return line(from, { x: from.x, y: to.y }).flatMap((start) => line(start, { x: to.x, y: start.y }));
}
