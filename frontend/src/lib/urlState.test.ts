import { expect, test } from "vitest";
import { cellFilter, pickFilter } from "./filters";
import { parseSearch, stringifySearch } from "./url";
import { readSearch } from "./urlState";

test("kernel 6.10 stays 6.10", () => {
  expect(readSearch(cellFilter, "?kernel=6.10&kernel=6.1").kernel).toEqual(["6.10", "6.1"]);
});

test("any text survives a link", () => {
  const search = { host: ['a,b & "c"', "true", "[1]", "50% ü"], engine: "io_uring+sqpoll" };
  expect(parseSearch(stringifySearch(search))).toEqual(search);
});

test("what is not set leaves no trace in a link", () => {
  expect(stringifySearch({ host: [], page: undefined, target: null })).toBe("");
});

test("an engine's plus signs may be typed as they are", () => {
  expect(pickFilter(readSearch(cellFilter, "?engine=io_uring+sqpoll&poll_queues=0"))).toEqual({
    engine: ["io_uring+sqpoll"],
    poll_queues: [0],
  });
});

test.each([
  ["?iodepth=deep", "The parameter “iodepth” cannot be “deep”: expected a whole number."],
  ["?iommu=maybe", /“iommu” cannot be “maybe”: expected one of .*passthrough/],
  ["?kernal=6.1", "This page has no parameter “kernal”."],
])("%s is refused by name", (link, sentence) => {
  expect(() => readSearch(cellFilter, link)).toThrow(sentence);
});
