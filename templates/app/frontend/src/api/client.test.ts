import { expect, test } from "vitest";
import { errorMessage } from "./client";

test("API errors become text", () => {
  expect(errorMessage({ detail: "Not Found" })).toBe("Not Found");
  expect(errorMessage({ detail: [{ loc: ["body", "name"], msg: "Required" }] })).toBe("name: Required");
  expect(errorMessage(null)).toBe("Something went wrong.");
});
