"""The web console. Its pages make the API's own calls, under the API's own rules, and have none of their own."""
