//! A parsed template, in the one form that both syntaxes are reduced to.

use std::collections::BTreeMap;

use crate::{error::Position, functions::Function, value::Text};

#[derive(Default)]
pub struct Program {
    pub main: Vec<Node>,
    /// What `define` and `block` declared.
    pub named: BTreeMap<Text, Vec<Node>>,
    /// Whether any whole number serves as an `int` and any map as a dict. Go wants the exact type.
    pub coerces: bool,
    /// Tokens or operands, which its memory grows with.
    pub size: usize,
}

pub enum Node {
    Text(Text),
    /// Prints the result, unless the pipeline binds it.
    Action(Pipeline),
    /// `if` or `with`. A chain of `else if` is flat, so its length is not nesting.
    Branch {
        arms: Vec<Arm>,
        otherwise: Vec<Node>,
    },
    Range {
        over: Pipeline,
        body: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Template {
        name: Text,
        argument: Option<Pipeline>,
        position: Position,
    },
    Break,
    Continue,
}

pub fn is_blank(nodes: &[Node]) -> bool {
    nodes.iter().all(|node| matches!(node, Node::Text(text) if bstr::ByteSlice::trim(&**text).is_empty()))
}

pub struct Arm {
    pub condition: Pipeline,
    pub moves_dot: bool,
    pub body: Vec<Node>,
}

/// A variable's name, numbered by the parser.
#[derive(Clone, Copy, PartialEq)]
pub struct Variable(pub usize);

impl Variable {
    /// `$`.
    pub const ROOT: Self = Self(0);
}

pub struct Pipeline {
    pub binds: Vec<Variable>,
    /// `=` rather than `:=`.
    pub assigns: bool,
    pub commands: Vec<Command>,
    pub position: Position,
}

pub struct Command {
    pub head: Operand,
    pub arguments: Vec<Operand>,
}

pub struct Operand {
    pub term: Term,
    /// The `.a.b` that follows the term.
    pub fields: Vec<Text>,
    pub position: Position,
}

pub enum Term {
    Dot,
    Nil,
    Bool(bool),
    Number(Number),
    Text(Text),
    Variable(Variable),
    Function(Function),
    Pipeline(Box<Pipeline>),
}

/// An untyped constant: the parameter that receives it decides its type.
#[derive(Clone, Copy)]
pub enum Number {
    Int(i64),
    /// Too large for an `int`.
    Huge(f64),
    Float(f64),
    Complex(f64, f64),
}
