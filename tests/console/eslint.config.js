import js from "@eslint/js";
import globals from "globals";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

// Paths are from the project's root, where ESLint is run.
export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "no-eval": "error", semi: "error" } },
  {
    files: ["src/admin/console/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property, message: "Make elements with dom.js." }))],
    },
  },
  // Tests also hold functions that run in the page.
  { files: ["tests/console/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
