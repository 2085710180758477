"""Translates a limit's condition, which is written as a Python expression, into C++ over chips::Value."""

import ast
import json
from collections.abc import Collection, Mapping

_OPERATORS: dict[type, str] = {
    ast.And: "&&",
    ast.Or: "||",
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_TENSOR_METHODS = {"dim", "numel", "element_size", "inner_size", "is_contiguous", "is_dense", "is_transposed"}
_LIST_FUNCTIONS = {"len", "min", "max", "prod", "above_one", "least_step"}


def parse(text: str, terms: Mapping[str, ast.expr]) -> ast.expr:
    """The expression, with each term's name replaced by what it stands for."""

    class Expander(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return terms.get(node.id, node)

    return Expander().visit(ast.parse(f"({text})", mode="eval").body)


class Condition:
    """Holds if an argument is absent, unless it asks about that. Raises SyntaxError for whatever the language lacks."""

    def __init__(self, expression: ast.expr, dtypes: Collection[str]) -> None:
        self._dtypes = dtypes
        self._asked_about: set[str] = set()
        self.arguments: list[str] = []
        code = self._translate(expression)
        needed = [name for name in self.arguments if name not in self._asked_about]
        self.code = _join(ast.Or(), [*map(self._is_absent, needed), code])

    def _is_absent(self, name: str) -> str:
        return f"{self._argument(name)}.is_absent()"

    def _argument(self, name: str) -> str:
        if name not in self.arguments:
            self.arguments.append(name)
        return f"v[{self.arguments.index(name)}]"

    def _translate(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(str(text)):
                return json.dumps(text)
            case ast.Constant(int(number) | float(number)):
                return repr(float(number))
            case ast.Name(name):
                return f"{self._argument(name)}.number"
            case ast.Attribute(ast.Name(name), "dtype" | "format" as field):
                return f"{self._argument(name)}.{field}()"
            case ast.Call(ast.Attribute(ast.Name(name), method), [], []) if method in _TENSOR_METHODS:
                return f"{self._argument(name)}.{method}()"
            case ast.Call(ast.Name(method), [ast.Name(name)], []) if method in _LIST_FUNCTIONS:
                return f"{self._argument(name)}.{method}()"
            case ast.Call(ast.Attribute(ast.Name(name), "size"), [dim], []):
                return f"{self._argument(name)}.size({self._translate(dim)})"
            case ast.Subscript(ast.Name(name), index):
                return f"{self._argument(name)}.item({self._translate(index)})"
            case ast.UnaryOp(ast.Not() | ast.USub() as op, operand):
                return f"({'!' if isinstance(op, ast.Not) else '-'}{self._translate(operand)})"
            case ast.BinOp(left, ast.Mod() | ast.Pow() as op, right):
                function = "std::fmod" if isinstance(op, ast.Mod) else "std::pow"
                return f"{function}({self._translate(left)}, {self._translate(right)})"
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _join(op, [self._translate(left), self._translate(right)])
            case ast.BoolOp(op, values):
                return _join(op, [self._translate(value) for value in values])
            case ast.IfExp(test, body, otherwise):
                return f"({self._translate(test)} ? {self._translate(body)} : {self._translate(otherwise)})"
            case ast.Compare(left, ops, rights):
                return _join(ast.And(), list(map(self._compare, [left, *rights], ops, rights)))
        raise SyntaxError(f"a condition cannot have `{ast.unparse(node)}`")

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> str:
        match left, op, right:
            case ast.Name(name), ast.Is() | ast.IsNot(), ast.Constant(None):
                self._asked_about.add(name)
                return self._is_absent(name) if isinstance(op, ast.Is) else f"(!{self._is_absent(name)})"
            case ast.Attribute(_, "dtype"), _, ast.IfExp(test, body, otherwise):
                return self._translate(ast.IfExp(test, *(ast.Compare(left, [op], [x]) for x in (body, otherwise))))
            case _, ast.In(), ast.Tuple(choices):
                return _join(ast.Or(), [self._compare(left, ast.Eq(), choice) for choice in choices])
            case _, ast.NotIn(), ast.Tuple():
                return f"(!{self._compare(left, ast.In(), right)})"
            case ast.Attribute(_, "dtype"), _, ast.Constant(dtype) if dtype not in self._dtypes:
                raise SyntaxError(f"there is no dtype {dtype!r}")
            case ast.Name(name), ast.Eq() | ast.NotEq(), ast.Constant(str()):
                return _join(op, [f"{self._argument(name)}.text", self._translate(right)])
            case _ if type(op) in _OPERATORS:
                return _join(op, [self._translate(left), self._translate(right)])
        raise SyntaxError(f"a condition cannot have `{ast.unparse(ast.Compare(left, [op], [right]))}`")


def _join(op: ast.AST, operands: list[str]) -> str:
    return operands[0] if len(operands) == 1 else "(" + f" {_OPERATORS[type(op)]} ".join(operands) + ")"
