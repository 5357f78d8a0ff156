"""The OpenAI-style API that every engine offers, with the extensions that several share."""
