"""Carries Selenium's commands to Firefox. Debian has no geckodriver, but Firefox's own protocol, Marionette, has the
same commands under other names: each message is `LENGTH:JSON`."""

import json
import socket

COMMANDS = {
    "newSession": "NewSession",
    "get": "Navigate",
    "getCurrentUrl": "GetCurrentURL",
    "getTitle": "GetTitle",
    "goBack": "Back",
    "goForward": "Forward",
    "w3cExecuteScript": "ExecuteScript",
    "w3cExecuteScriptAsync": "ExecuteAsyncScript",
    "findElement": "FindElement",
    "findElements": "FindElements",
    "findChildElement": "FindElement",
    "findChildElements": "FindElements",
    "clickElement": "ElementClick",
    "sendKeysToElement": "ElementSendKeys",
    "getElementText": "GetElementText",
    "getElementTagName": "GetElementTagName",
    "getElementRect": "GetElementRect",
    "getElementAttribute": "GetElementAttribute",
    "getElementProperty": "GetElementProperty",
    "getElementValueOfCssProperty": "GetElementCSSValue",
    "isElementSelected": "IsElementSelected",
    "isElementEnabled": "IsElementEnabled",
    "actions": "PerformActions",
    "setTimeouts": "SetTimeouts",
    "setWindowRect": "SetWindowRect",
    "screenshot": "TakeScreenshot",
}


class Marionette:
    """A `command_executor` for Selenium's `Remote`."""

    def __init__(self, port):
        with socket.create_connection(("127.0.0.1", port), timeout=300) as connection:
            self.stream = connection.makefile("rwb")
        self.receive()  # the greeting

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def execute(self, command, parameters):
        if command.startswith("findChild"):
            parameters["element"] = parameters.pop("id")
        message = json.dumps([0, 0, f"WebDriver:{COMMANDS[command]}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        if error:
            return {"status": 500, "value": json.dumps({"value": error})}
        return result if isinstance(result, dict) and "value" in result else {"value": result}

    def close(self):
        self.stream.close()
