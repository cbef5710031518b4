"""Valid replies to prompts that the fake provider has never seen."""

import json
import re

_SCHEMA_START = re.compile(r'\{\s*"(?:\$defs|properties|type|title|description|additionalProperties)"')


def instance_of(schema, root=None, name=""):
    root = root or schema
    if "$ref" in schema:
        target = root
        for part in schema["$ref"].split("/")[1:]:
            target = target[part]
        return instance_of(target, root, name)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return schema["enum"][0]
    for choice in ("anyOf", "oneOf", "allOf"):
        if choice in schema:
            return instance_of(schema[choice][0], root, name)
    kind = schema.get("type", "object")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            return {key: instance_of(part, root, key) for key, part in schema.get("properties", {}).items()}
        case "array":
            count = min(max(schema.get("minItems", 1), 1), schema.get("maxItems", 99))
            return [instance_of(schema.get("items", {"type": "string"}), root, name)] * count
        case "integer" | "number":
            return min(max(1, schema.get("minimum", 1)), schema.get("maximum", 1 << 30))
        case "boolean":
            return True
        case "null":
            return None
    text = "yes" if name == "verdict" else "It agrees with the source."
    return text.ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]


def schema_in(prompt):
    """The first JSON schema of an object that is written out in the prompt."""
    for start in _SCHEMA_START.finditer(prompt):
        try:
            found, _ = json.JSONDecoder().raw_decode(prompt, start.start())
        except ValueError:
            continue
        if "properties" in found:
            return found
    return None


def any_reply(system, user, schema):
    return json.dumps(instance_of(schema)) if schema else "This is a reply."
