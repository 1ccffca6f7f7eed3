"""What `cloudops --help` shows. It is here and not in the docstrings, so that showing it loads no command."""

GROUPS = {
    "Get started": {
        "demo": "Watch deploys and rollbacks, with no AWS account.",
        "dev": "Run everything on this machine.",
        "init": "Add your AWS account to cloudops.toml.",
        "doctor": "Check the set-up.",
    },
    "Change a service": {
        "deploy": "Ship an image, a task definition or variables.",
        "rollback": "Go back to the version that last served.",
        "promote": "Ship what has served in one account to another.",
        "restart": "Replace its tasks or instances.",
        "scale": "Change its size.",
        "task": "Run one ECS task with its settings.",
    },
    "See what is there": {
        "clusters": "Show what is deployed.",
        "versions": "List the versions that a service has had.",
        "list": "List runs.",
        "history": "List who changed what.",
    },
    "Follow and steer a run": {
        "status": "Say what it is doing, or how it ended.",
        "wait": "Wait for its result.",
        "pause": "Hold a release at its step.",
        "continue": "Let a held release go on.",
        "cancel": "Stop it and undo it.",
        "acknowledge": "Say that what it left behind is dealt with.",
    },
    "Work in a team": {
        "approval": "List and decide approvals.",
        "freeze": "Refuse changes to an account or a service.",
        "unfreeze": "Lift freezes.",
        "login": "Sign in to the team's server.",
        "logout": "Sign out.",
        "whoami": "Say who you are, and what you may do.",
    },
    "Use pipelines and Spinnaker's operations": {
        "pipeline": "Check, plan, run and resume pipelines.",
        "operations": "List the operations, their fields and IAM actions.",
        "run": "Run one operation.",
        "plan": "Show the writes that one would make.",
        "rehearse": "Try an operation or a pipeline on the local cloud.",
        "route": "Say whether a request would go to Clouddriver.",
    },
    "Host it": {
        "worker": "Run a worker.",
        "serve": "Serve the console and the API.",
        "conformance": "Test it against a sandbox AWS account.",
    },
}
SUMMARIES = {name: summary for group in GROUPS.values() for name, summary in group.items()}

# The rest are clients: they ask a worker, and so take --standalone.
NOT_CLIENTS = {
    *("demo", "dev", "init", "login", "logout", "operations", "rehearse", "worker", "serve", "conformance"),
    "pipeline validate",
}
