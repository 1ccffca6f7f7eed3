"""Messages to a chat webhook, delivered however long it is down."""
