// The form that is shown while the gateway wants a login.

import { Refusal, call, setLogin } from "./api.js";
import { fill, h } from "./dom.js";

/** @param {() => void} admitted */
export function loginForm(admitted) {
  const user = h("input", { autocomplete: "username", autocapitalize: "none", required: true });
  const password = h("input", { type: "password", autocomplete: "current-password" });
  const button = h("button", { class: "primary" }, "Log in");
  const problem = h("div", { role: "alert" });
  /** @param {Event} event */
  const submit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    setLogin(user.value, password.value);
    try {
      await call("status");
      admitted();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      setLogin("", "");
      fill(problem, h("div", { class: "notice bad" }, `Not logged in: ${error.message}.`));
      button.disabled = false;
      password.select();
    }
  };
  return h("form", { class: "panel login", submit }, h("h1", {}, "Log in"),
    !isSecureContext && h("div", { class: "notice warn" }, "This connection has no TLS, so the password crosses the network in clear."),
    h("label", {}, "User", user), h("label", {}, "Password", password), problem, button);
}
