import js from "@eslint/js";

export default [
  { ignores: ["build/", "tests/fixtures/"] },
  {
    files: ["src/*/assets/*.js"],
    languageOptions: { ecmaVersion: 2022, sourceType: "script" },
    rules: {
      ...js.configs.recommended.rules,
      // tsc checks names, and knows the browser's.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      // Names from a profile must stay text.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Use textContent." })),
      ],
    },
  },
];
