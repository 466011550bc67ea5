import { $api, errorMessage, queryClient, type Schemas } from "./api/client";

export type Level = Schemas["LevelOut"];

export const refresh = () => queryClient.invalidateQueries();
export const at = (id: number) => ({ params: { path: { id } } });
export const plural = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Changes share a scope, so that they reach the server in the order they were made. */
export const useLevelChange = () =>
  $api.useMutation("patch", "/api/levels/{id}", { onSuccess: refresh, scope: { id: "level" } });

export async function upload<T>(path: string, fields: Record<string, Blob | string>): Promise<T> {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  const response = await fetch(path, { method: "POST", body });
  if (!response.ok) throw await response.json().catch(() => new Error("The upload failed. Try again."));
  return response.json();
}

export function Problem({ error }: { error: unknown }) {
  return error ? <p role="alert">{errorMessage(error)}</p> : null;
}
