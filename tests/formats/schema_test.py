"""The workload file's reader, its writer and its JSON Schema agree on every key, word and kind of value."""
import copy
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import jsonschema
import yaml

HERE = Path(__file__).resolve().parent
SCHEMA = json.loads((HERE / "../../share/workload.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
# Editors read YAML 1.2, in which a date is a string.
yaml.SafeLoader.add_constructor("tag:yaml.org,2002:timestamp", yaml.SafeLoader.construct_yaml_str)
SAMPLE = yaml.safe_load((HERE / "every_key.yaml").read_text())
REMOVED = object()
# The writer spells out what these stand for.
SHORTHANDS = {"$schema", "all_jobs", "sizes", "size", "copies", "formula_file"}


def resolve(schema, value):
    """The part of the schema that describes this value."""
    if "$ref" in schema:
        return resolve(SCHEMA["$defs"][schema["$ref"].rsplit("/", 1)[1]], value)
    if "anyOf" in schema:
        return resolve(next(one for one in schema["anyOf"] if is_valid(one, value)), value)
    return schema


def is_valid(schema, value):
    return jsonschema.Draft202012Validator({**schema, "$defs": SCHEMA["$defs"]}).is_valid(value)


def walk(value, schema=SCHEMA, path=()):
    schema = resolve(schema, value)
    yield path, value, schema
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from walk(item, schema["items"], (*path, index))
    elif isinstance(value, dict) and "properties" in schema:
        for key, item in value.items():
            yield from walk(item, schema["properties"][key], (*path, key))


def keys_in(document):
    """Each as the identity of its map's schema, and its name, with the place where it is first used."""
    keys = {}
    for path, value, schema in walk(document):
        if "properties" in schema:
            keys = {(id(schema), key): (*path, key) for key in value} | keys
    return keys


def keys_of(schema):
    children = schema if isinstance(schema, list) else schema.values() if isinstance(schema, dict) else []
    own = {(id(schema), key) for key in schema.get("properties", [])} if isinstance(schema, dict) else set()
    return own.union(*map(keys_of, children))


def with_change(path, value):
    document = place = copy.deepcopy(SAMPLE)
    for step in path[:-1]:
        place = place[step]
    if value is REMOVED:
        del place[path[-1]]
    else:
        place[path[-1]] = value
    return document


class Schema(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        shutil.copy(HERE / "every_key.formula", self.folder)

    def convert(self, document):
        Path(self.folder, "w").write_text(document if isinstance(document, str) else json.dumps(document))
        return subprocess.run([os.environ["DROVER"], "convert", "w"], cwd=self.folder, capture_output=True, text=True)

    def written(self, document=SAMPLE):
        done = self.convert(document)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_the_sample_is_valid_and_has_every_key_of_the_schema(self):
        VALIDATOR.check_schema(SCHEMA)
        VALIDATOR.validate(SAMPLE)
        self.assertEqual([key for _, key in keys_of(SCHEMA) - set(keys_in(SAMPLE))], [])

    def test_each_map_has_the_same_keys_for_the_reader(self):
        maps = {id(schema): (path, schema) for path, _, schema in walk(SAMPLE) if "properties" in schema}
        for path, schema in maps.values():
            with self.subTest(path):
                refusal = self.convert(with_change((*path, "q" * 40), 1)).stderr
                self.assertCountEqual(re.search("the keys here are (.*)", refusal)[1].split(", "), schema["properties"])

    def test_each_choice_has_the_same_words_for_the_reader(self):
        for path, _, schema in walk(SAMPLE):
            if "enum" in schema and isinstance(path[-1], str):
                with self.subTest(path):
                    refusal = self.convert(with_change(path, "nonsense")).stderr
                    self.assertCountEqual(re.search("is not one of (.*)", refusal)[1].split(", "), schema["enum"])

    def test_the_reader_and_the_schema_take_the_same_kinds_of_value(self):
        # Only the reader knows which sizes and files there are.
        looked_up = {("pools", 1, "size"), ("sizes", 0, "name"), ("pools", 3, "autoscale", "formula_file")}
        for path in set(keys_in(SAMPLE).values()) - looked_up:
            for value in "nonsense", -1:
                with self.subTest(path=path, value=value):
                    document = with_change(path, value)
                    done = self.convert(document)
                    self.assertEqual(done.returncode, 0 if VALIDATOR.is_valid(document) else 2, done.stderr)

    def test_the_writer_writes_every_key_and_its_output_reads_back(self):
        written = self.written()
        self.assertEqual(self.written(written), written)
        VALIDATOR.validate(yaml.safe_load(written))
        keys = keys_in(yaml.safe_load(written))
        self.assertEqual([path for key, path in keys_in(SAMPLE).items() if key not in keys and not SHORTHANDS & {*path}], [])

    def test_no_key_is_lost_between_the_reader_and_the_writer(self):
        written = self.written()
        for path in keys_in(SAMPLE).values():
            if path != ("$schema",):
                with self.subTest(path):
                    self.assertNotEqual(self.convert(with_change(path, REMOVED)).stdout, written)


if __name__ == "__main__":
    unittest.main()
