import { useEffect, useState } from "react";

export default function App() {
  const [notes, setNotes] = useState<string[]>([]);
  const load = async () => setNotes(await (await fetch("/api/notes")).json());
  useEffect(() => void load(), []);

  async function add(form: FormData) {
    const body = JSON.stringify({ title: form.get("title") });
    await fetch("/api/notes", { method: "POST", headers: { "content-type": "application/json" }, body });
    await load();
  }

  return (
    <main>
      <h1>Notes</h1>
      <form action={add}>
        <input name="title" aria-label="Title" />
        <button>Add</button>
      </form>
      <ul>
        {notes.map((title, index) => (
          <li key={index}>{title}</li>
        ))}
      </ul>
    </main>
  );
}
