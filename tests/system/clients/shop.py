"""A tiny project, and the stories that the scripted model acts out in it."""

from tests.system.clients.model.script import Edit, Run, Step

TITLE = "<h1>Shop</h1>"
RED = '<button style="background:#ff0000">Buy</button>'
BLUE = '<button style="background:#1e6fff">Buy</button>'

FILES = {
    "index.html": f"{TITLE}\n",
    "shop.conf": "port=80O0\n",
    "check.sh": 'grep -qx "port=[0-9]*" shop.conf && echo PASS'
    ' || { echo "FAIL: bad port"; exit 1; }\n',
}

README = "Write a README"
BUTTON = ("Add a red button", "Actually, make it blue", "Nevermind, just delete the button")
EUREKA = "Fix the failing check"
LAST = "What is left to do?"
STORIES = (README, *BUTTON, EUREKA, LAST)

# Work that is worth folding, and a turn after which the agent no longer needs it.
STOCK, STOCK_LINE, IN_STOCK = "Count the stock", "item 250 is in stock", "500 items are in stock."
ERRAND = "Run the errands"

FAILED_ATTEMPT = "CACHE=off sh check.sh"
CAUSE = "shop.conf had a letter O in the port number."

SCRIPT = {
    README: [
        Step("Writing it.", Run("echo '# Shop' > README.md")),
        Step("README.md now names the project."),
    ],
    BUTTON[0]: [
        Step("Reading the page.", Run("cat index.html"), Run("ls")),
        Step("Adding it.", Edit("index.html", TITLE, f"{TITLE}\n{RED}")),
        Step("Added a red button (#ff0000)."),
    ],
    BUTTON[1]: [
        Step("Changing the colour.", Edit("index.html", RED, BLUE)),
        Step("The button is now blue (#1e6fff)."),
    ],
    BUTTON[2]: [
        Step("Removing it.", Edit("index.html", f"{TITLE}\n{BLUE}", TITLE)),
        Step("The button is gone."),
    ],
    EUREKA: [
        Step("Running the check.", Run("sh check.sh")),
        Step("Perhaps a stale cache.", Run(FAILED_ATTEMPT)),
        Step("Reading the settings.", Run("cat shop.conf")),
        Step("The port is misspelled.", Edit("shop.conf", "port=80O0", "port=8000")),
        Step("Checking again.", Run("sh check.sh")),
        Step(f"{CAUSE} Fixed. <EUREKA>"),
    ],
    STOCK: [Step("Counting.", Run("seq -f 'item %g is in stock' 500")), Step(IN_STOCK)],
    ERRAND: [
        Step("Starting.", *(Run(f"echo errand {number}") for number in range(5))),
        Step("And the port.", Edit("shop.conf", "port=80O0", "port=8000")),
        Step("The errands are done."),
    ],
    LAST: [Step("Nothing: the README exists and the check passes.")],
}
