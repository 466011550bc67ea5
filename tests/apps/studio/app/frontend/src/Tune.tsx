import { Play, Square } from "lucide-react";
import { type MouseEvent, useEffect, useRef, useState } from "react";
import { $api, type Schemas } from "./api/client";
import { at, type Level, Problem, refresh } from "./shared";
import { NOTES, play } from "./synth";
import { clamp } from "./tiles";

type Clip = Schemas["ClipOut"];
const BEATS = 16;
const LANES = NOTES.toReversed();

export function Tune({ level }: { level: Level }) {
  const grid = useRef<HTMLDivElement>(null);
  const [selected, setSelected] = useState<number>();
  const [dragged, setDragged] = useState<Clip>();
  const [playing, setPlaying] = useState<Clip[]>();
  const [error, setError] = useState<unknown>();
  const saving = { onMutate: () => setError(undefined), onError: setError, onSettled: refresh };
  const add = $api.useMutation("post", "/api/levels/{id}/clips", saving);
  const move = $api.useMutation("put", "/api/clips/{id}", saving);
  const { mutate: remove } = $api.useMutation("delete", "/api/clips/{id}", saving);
  const beatSeconds = 60 / level.tempo;

  useEffect(() => {
    if (!playing) return;
    const silence = play(playing.map(({ note, beat }) => ({ note, delay: beat * beatSeconds })), beatSeconds);
    const beats = Math.max(...playing.map((clip) => clip.beat)) + 1;
    const timer = setTimeout(() => setPlaying(undefined), beats * beatSeconds * 1000 + 100);
    return () => {
      clearTimeout(timer);
      silence();
    };
  }, [playing, beatSeconds]);

  useEffect(() => {
    function onKey({ key }: KeyboardEvent) {
      if (selected === undefined || (key !== "Delete" && key !== "Backspace")) return;
      remove(at(selected));
      setSelected(undefined);
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [selected, remove]);

  function placeUnder(event: MouseEvent) {
    const box = grid.current!.getBoundingClientRect();
    return {
      beat: clamp(Math.floor(((event.clientX - box.left) / box.width) * BEATS), BEATS),
      note: LANES[clamp(Math.floor(((event.clientY - box.top) / box.height) * LANES.length), LANES.length)],
    };
  }

  function drop(clip: Clip, event: MouseEvent) {
    const place = placeUnder(event);
    if (!dragged || (place.beat === clip.beat && place.note === clip.note)) return setDragged(undefined);
    move.mutate({ ...at(clip.id), body: place }, { onSettled: () => setDragged(undefined) });
  }

  return (
    <section>
      <div className="bar">
        <button className="primary" disabled={!playing && level.clips.length === 0} onClick={() => setPlaying(playing ? undefined : level.clips)}>
          {playing ? <><Square /> Stop</> : <><Play /> Play tune</>}
        </button>
        <p className="hint">{level.tempo} bpm · Click a gap to add a clip. Drag a clip to move it, or select it and press Delete.</p>
      </div>
      <div className="roll">
        <div className="ruler">{Array.from({ length: BEATS }, (_, beat) => <span key={beat}>{beat + 1}</span>)}</div>
        <div className="pads" role="group" aria-label="Pads">
          {LANES.map((note) => <button key={note} onClick={() => play([{ note, delay: 0 }])}>{note}</button>)}
        </div>
        <div
          ref={grid}
          className="timeline"
          role="group"
          aria-label="Timeline"
          onClick={(event) => event.target === grid.current && add.mutate({ ...at(level.id), body: placeUnder(event) })}
        >
          {level.clips.map((clip) => {
            const { note, beat } = dragged?.id === clip.id ? dragged : clip;
            return (
              <button
                key={clip.id}
                aria-label={`${note} on beat ${beat + 1}`}
                aria-pressed={selected === clip.id}
                style={{ gridArea: `${LANES.indexOf(note) + 1} / ${beat + 1}` }}
                onClick={() => setSelected(clip.id)}
                onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
                onPointerMove={(event) => event.currentTarget.hasPointerCapture(event.pointerId) && setDragged({ ...clip, ...placeUnder(event) })}
                onPointerUp={(event) => drop(clip, event)}
              >
                {note}
              </button>
            );
          })}
          {playing && <i className="playhead" style={{ animationDuration: `${BEATS * beatSeconds}s` }} />}
        </div>
      </div>
      <Problem error={error} />
    </section>
  );
}
