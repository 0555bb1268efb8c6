// Holds requests and their answers to the OpenAPI description that a gateway serves.

import assert from "node:assert/strict";
import { Validator } from "@seriousme/openapi-schema-validator";
import Ajv from "ajv/dist/2020.js";
import { basic } from "./servers.js";

export const METHODS = ["get", "post", "put", "patch", "delete"];

const ajv = new Ajv({ allowUnionTypes: true, allErrors: true, formats: { "date-time": /^\d{4}-\d\d-\d\dT[\d:.]+Z$/ } });

/** Answers may gain fields, so the description allows any. But each that there is must be described. */
function closed(schema) {
  if (Array.isArray(schema)) return schema.map(closed);
  if (typeof schema !== "object" || schema === null) return schema;
  const copy = Object.fromEntries(Object.entries(schema).map(([key, value]) => [key, closed(value)]));
  return copy.type === "object" && copy.properties ? { ...copy, additionalProperties: false } : copy;
}

export const fits = (schema, value) => ajv.validate(closed(schema), value);

function assertFits(what, content, mediaType, text) {
  if (!content) return assert.equal(text, "", `${what} has a body`);
  const described = content[mediaType?.split(";")[0]] ?? content["*/*"] ?? assert.fail(`${what} is ${mediaType}`);
  if (described.schema) assert.ok(fits(described.schema, JSON.parse(text)), `${what}: ${JSON.stringify(ajv.errors)} in ${text}`);
}

export async function contractOf(gateway) {
  const validator = new Validator();
  const verdict = await validator.validate(await (await fetch(`${gateway.url}/api/v1/openapi.yaml`)).text());
  assert.deepEqual(verdict, { valid: true });
  const { paths } = validator.resolveRefs();
  const succeeded = new Set();

  /** `values` has the parameters by name. `body` is sent as JSON, unless it is a string. */
  const send = (method, path, { body, user = "root", values = {} } = {}) => {
    const url = new URL(path.replace(/\{(\w+)\}/g, (_, name) => values[name] ?? "x"), gateway.url);
    const headers = { Authorization: basic(user), "Content-Type": typeof body === "string" ? "text/plain" : "application/json" };
    for (const { name, in: place } of paths[path][method]?.parameters ?? []) {
      if (name in values && place === "header") headers[name] = values[name];
      if (name in values && place === "query") url.searchParams.set(name, values[name]);
    }
    return fetch(url, { method: method.toUpperCase(), headers, body: typeof body === "string" ? body : JSON.stringify(body) });
  };

  /** Checks both the request and its answer, which must have `status`. Gives the answer's JSON or text. */
  const exchange = async (method, path, request = {}, status = 200) => {
    const [what, { requestBody, responses }] = [`${method} ${path}`, paths[path][method]];
    if (request.body !== undefined) {
      const isText = typeof request.body === "string";
      assertFits(`the request of ${what}`, requestBody.content, isText ? "text/plain" : "application/json", isText ? request.body : JSON.stringify(request.body));
    }
    const response = await send(method, path, request);
    const [text, mediaType] = [await response.text(), response.headers.get("Content-Type")];
    assert.equal(response.status, status, `${what}: ${text}`);
    const described = responses[status] ?? (!response.ok && responses.default);
    assert.ok(described, `${what} has no status ${status}`);
    assertFits(`the answer to ${what}`, described.content, mediaType, text);
    Object.entries(described.headers ?? {}).forEach(([name, { required }]) => assert.ok(!required || response.headers.has(name), name));
    if (response.ok) succeeded.add(what);
    return mediaType === "application/json" ? JSON.parse(text) : text;
  };

  const operations = Object.entries(paths).flatMap(([path, item]) => METHODS.filter((method) => item[method]).map((method) => ({ method, path, ...item[method] })));
  return { paths, operations, succeeded, send, exchange };
}
