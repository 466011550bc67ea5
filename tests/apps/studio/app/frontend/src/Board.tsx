import { type ComponentProps, useLayoutEffect, useRef } from "react";
import { type Cell, cellAt, COLOURS, COLUMNS, ROWS, TILES } from "./tiles";

const SIZE = 44;
/** Rectangles in elevenths of a tile: x, y, width, height. */
type Sprite = [number, number, number, number][];
const DISC: Sprite = [[3, 2, 5, 7], [2, 3, 7, 5]];
const HERO: Sprite = [[2, 1, 7, 7], [2, 8, 2, 2], [7, 8, 2, 2]];
const EYES: Sprite = [[3, 3, 1, 2], [7, 3, 1, 2]];
const TEXTURES: Record<string, Sprite> = {
  ".": [[0, 0, 11, 0.25], [0, 0, 0.25, 11]],
  "#": [[0, 10, 11, 1], [10, 0, 1, 10], [0, 3, 10, 0.5]],
  "~": [[1, 2, 3, 1], [6, 8, 3, 1]],
  ",": [[2, 2, 1, 2], [8, 7, 1, 2], [3, 8, 1, 1]],
};

type Props = { tiles: string; hero?: Cell } & ComponentProps<"canvas">;

export function Board({ tiles, hero, ...rest }: Props) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const pen = canvas.current!.getContext("2d")!;
    const unit = SIZE / 11;
    const draw = (cell: Cell, colour: string, sprite: Sprite) => {
      pen.fillStyle = colour;
      for (const [x, y, w, h] of sprite) pen.fillRect(cell.x * SIZE + x * unit, cell.y * SIZE + y * unit, w * unit, h * unit);
    };
    [...tiles].forEach((tile, index) => {
      const ground = tile === TILES.Coin ? TILES.Eraser : tile;
      draw(cellAt(index), COLOURS[ground], [[0, 0, 11, 11]]);
      draw(cellAt(index), "#231f2e22", TEXTURES[ground]);
      if (tile === TILES.Coin) draw(cellAt(index), COLOURS[tile], DISC);
    });
    if (hero) {
      draw(hero, "#c23b22", HERO);
      draw(hero, "#ffffff", EYES);
    }
  }, [tiles, hero]);
  return <canvas ref={canvas} role="img" width={COLUMNS * SIZE} height={ROWS * SIZE} {...rest} />;
}
