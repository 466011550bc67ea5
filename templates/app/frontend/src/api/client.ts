import { QueryClient } from "@tanstack/react-query";
import createFetchClient from "openapi-fetch";
import createQueryClient from "openapi-react-query";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

export const api = createFetchClient<paths>();
export const $api = createQueryClient(api);
// Retries would hide a 404 behind seconds of loading.
export const queryClient = new QueryClient({ defaultOptions: { queries: { retry: false } } });

/** Text for an HTTPException, a validation failure or a network error. */
export function errorMessage(error: unknown): string {
  const detail = (error as { detail?: unknown } | null)?.detail;
  if (typeof detail === "string") return detail;
  if (Array.isArray(detail)) return detail.map((d) => `${d.loc?.at(-1)}: ${d.msg}`).join("; ");
  return error instanceof Error ? error.message : "Something went wrong.";
}
