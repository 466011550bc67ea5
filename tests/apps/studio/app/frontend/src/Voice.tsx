import { useMutation } from "@tanstack/react-query";
import { Mic, Play, Square, Trash2 } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { $api } from "./api/client";
import { at, type Level, Problem, refresh, upload } from "./shared";

export function Voice({ level }: { level: Level }) {
  const [recorder, setRecorder] = useState<MediaRecorder>();
  const player = useRef<HTMLAudioElement>(null);
  const remove = $api.useMutation("delete", "/api/recordings/{id}", { onSuccess: refresh });
  const save = useMutation({
    mutationFn: (take: { file: Blob; seconds: string }) => upload(`/api/levels/${level.id}/recordings`, take),
    onSuccess: refresh,
  });
  const record = useMutation({
    mutationFn: async () => {
      const microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
      const next = new MediaRecorder(microphone);
      const began = performance.now();
      next.ondataavailable = ({ data }) => save.mutate({ file: data, seconds: String((performance.now() - began) / 1000) });
      next.onstop = () => microphone.getTracks().forEach((track) => track.stop());
      next.start();
      setRecorder(next);
    },
  });
  // Leaving the tab ends the take too, and keeps it.
  useEffect(() => () => recorder?.stop(), [recorder]);

  function listen(id: number) {
    player.current!.src = `/api/recordings/${id}/audio`;
  }

  return (
    <section>
      <div className="bar">
        {recorder ? (
          <button className="primary" onClick={() => setRecorder(undefined)}><Square /> Stop recording</button>
        ) : (
          <button className="primary" disabled={record.isPending} onClick={() => record.mutate()}><Mic /> Record</button>
        )}
        <p className="hint">{recorder ? "Recording…" : "Record lines and sound effects for this level."}</p>
      </div>
      <Problem error={record.error ?? save.error ?? remove.error} />
      <audio ref={player} autoPlay />
      {level.recordings.length === 0 && <p className="empty">No takes yet. Press Record and make some noise.</p>}
      <ol className="takes">
        {level.recordings.map(({ id, seconds }, index) => (
          <li key={id}>
            <h2>Take {index + 1}</h2>
            <span className="hint">{seconds.toFixed(1)} s</span>
            <button onClick={() => listen(id)}><Play /> Listen</button>
            <button disabled={remove.isPending} onClick={() => remove.mutate(at(id))}><Trash2 /> Remove</button>
          </li>
        ))}
      </ol>
    </section>
  );
}
