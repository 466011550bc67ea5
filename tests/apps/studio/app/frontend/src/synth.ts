import type { Schemas } from "./api/client";

export type Note = Schemas["ClipIn"]["note"];

const SEMITONES: Record<Note, number> = { C4: 0, D4: 2, E4: 4, F4: 5, G4: 7, A4: 9, B4: 11, C5: 12 };
const MIDDLE_C_HZ = 261.63;
export const NOTES = Object.keys(SEMITONES) as Note[];

let context: AudioContext | undefined;

/** Plays notes, each `delay` seconds from now. Returns a function that silences them. */
export function play(notes: { note: Note; delay: number }[], seconds = 0.4): () => void {
  const audio = (context ??= new AudioContext());
  const output = new GainNode(audio, { gain: 0.25 });
  output.connect(audio.destination);
  for (const { note, delay } of notes) {
    const start = audio.currentTime + delay;
    const tone = new OscillatorNode(audio, { type: "triangle", frequency: MIDDLE_C_HZ * 2 ** (SEMITONES[note] / 12) });
    const envelope = new GainNode(audio, { gain: 0 });
    envelope.gain.setValueAtTime(0, start).linearRampToValueAtTime(1, start + 0.01).linearRampToValueAtTime(0, start + seconds);
    tone.connect(envelope).connect(output);
    tone.start(start);
    tone.stop(start + seconds);
  }
  return () => output.disconnect();
}
