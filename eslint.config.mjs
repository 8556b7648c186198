import js from "@eslint/js";
import stylistic from "@stylistic/eslint-plugin";
import {defineConfig} from "eslint/config";

export default defineConfig({
    files: ["viewer/flame/page/*.js"],
    extends: [js.configs.recommended],
    plugins: {"@stylistic": stylistic},
    languageOptions: {sourceType: "script", parserOptions: {ecmaFeatures: {impliedStrict: true}}},
    rules: {
        // The files become one script. tsc, which reads them together, finds unknown names.
        "no-undef": "off",
        "eqeqeq": "error",
        "no-eval": "error",
        "no-restricted-properties": [
            "error",
            {property: "innerHTML"}, {property: "outerHTML"}, {property: "insertAdjacentHTML"},
        ],
        "no-shadow": "error",
        "no-var": "error",
        "prefer-const": "error",
        "@stylistic/indent": ["error", 4],
        "@stylistic/max-len": ["error", 100],
        "@stylistic/quotes": ["error", "double"],
        "@stylistic/semi": "error",
    },
});
