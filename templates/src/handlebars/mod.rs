//! Handlebars: its crate parses, and the result is reduced to a program for our own interpreter.
//!
//! The crate's renderer works on JSON, which cannot hold a binary value, and it has no limits.

mod guard;
mod helpers;

use ::handlebars::{
    Path, PathSeg, Template,
    template::{BlockParam, HelperTemplate, Parameter, TemplateElement, TemplateMapping},
};
use serde_json::Value as Json;

use crate::{
    Fault,
    error::{Because, Position, Result},
    functions::{self, Function},
    program::{Arm, Command, Node, Number, Operand, Pipeline, Program, Term, Variable},
    value::Text,
};

pub fn parse(source: &[u8]) -> Result<Program> {
    let source = str::from_utf8(source).because("a Handlebars template must be UTF-8")?;
    let size = guard::check(source)?;
    let template = Template::compile(source).map_err(|error| {
        let (line, column) = error.pos().unwrap_or((1, 1));
        Fault::from("invalid Handlebars syntax").at(Position { line: line as u32, column: column as u32 })
    })?;
    let root =
        Scope { context: Place { variable: Variable::ROOT, path: Vec::new() }, names: Vec::new(), iterates: false };
    let mut reducer = Reducer { scopes: vec![root], position: Position { line: 1, column: 1 } };
    let main = reducer.block(Some(&template)).map_err(|fault| fault.at(reducer.position))?;
    Ok(Program { main, coerces: true, size, ..Program::default() })
}

/// A variable of the program, and a path into its value.
#[derive(Clone)]
struct Place {
    variable: Variable,
    path: Vec<String>,
}

/// What an `each` or `with` brings into view.
struct Scope {
    context: Place,
    /// From `as |value key|`.
    names: Vec<(String, Place)>,
    iterates: bool,
}

struct Reducer {
    scopes: Vec<Scope>,
    /// Of the tag being reduced.
    position: Position,
}

impl Reducer {
    fn block(&mut self, template: Option<&Template>) -> Result<Vec<Node>> {
        let (Some(template), mut nodes) = (template, Vec::new()) else { return Ok(Vec::new()) };
        for (index, element) in template.elements.iter().enumerate() {
            if let Some(&TemplateMapping { 0: line, 1: column, .. }) = template.mapping.get(index) {
                self.position = Position { line: line as u32, column: column as u32 };
            }
            match element {
                TemplateElement::Comment(_) => {}
                TemplateElement::RawString(text) => nodes.push(Node::Text(Text::new(text.as_str()))),
                TemplateElement::Expression(tag) | TemplateElement::HtmlExpression(tag) => {
                    let value = self.expression(tag, false)?;
                    nodes.push(Node::Action(self.pipeline(Function::of(&helpers::SHOW), vec![value], None)));
                }
                TemplateElement::HelperBlock(tag) => nodes.extend(self.section(tag)?),
                _ => return Err(guard::NO_PARTIALS.into()),
            }
        }
        Ok(nodes)
    }

    fn section(&mut self, tag: &HelperTemplate) -> Result<Vec<Node>> {
        let name = tag.name.as_name().unwrap_or_default();
        let subject = match (name, &tag.params[..]) {
            _ if !tag.hash.is_empty() => return Err(NO_HASH.into()),
            ("raw", []) => return self.block(tag.template.as_ref()),
            // Asking whether a key exists is no mistake, and neither is a block that says what to do without it.
            ("if" | "unless", [subject]) => self.parameter(subject, true)?,
            ("with" | "each", [subject]) => self.parameter(subject, tag.inverse.is_some())?,
            _ => return Err("a block must be if, unless, with or each, with one argument".into()),
        };
        let variable = Variable(self.scopes.len());
        let (function, scope) = match name {
            "if" => (&helpers::SAME, None),
            "unless" => (&helpers::NOT, None),
            "with" => (&helpers::SAME, Some(Scope::new(variable, tag, false))),
            _ => (&helpers::ENTRIES, Some(Scope::new(variable, tag, true))),
        };
        let subject = self.pipeline(Function::of(function), vec![subject], scope.is_some().then_some(variable));
        self.scopes.extend(scope);
        let body = self.block(tag.template.as_ref())?;
        self.scopes.truncate(variable.0);
        let otherwise = self.block(tag.inverse.as_ref())?;
        Ok(vec![match name {
            "each" => Node::Range { over: subject, body, otherwise },
            _ => Node::Branch { arms: vec![Arm { condition: subject, moves_dot: false, body }], otherwise },
        }])
    }

    /// A name alone is data, unless it is in parentheses or names a helper that takes no arguments at all.
    fn expression(&self, tag: &HelperTemplate, parenthesised: bool) -> Result<Operand> {
        let name = tag.name.as_name().unwrap_or_default();
        let helper = helpers::find(name).or_else(|| functions::find(name.as_bytes()));
        let needs_none =
            |helper: &Function| helper.check_arity(0).is_ok() && (parenthesised || helper.check_arity(1).is_err());
        match helper {
            _ if !tag.hash.is_empty() => Err(NO_HASH.into()),
            Some(helper) if !tag.params.is_empty() || needs_none(&helper) => {
                let arguments = tag.params.iter().map(|parameter| self.parameter(parameter, false));
                Ok(self.call(helper, arguments.collect::<Result<_>>()?))
            }
            _ if tag.params.is_empty() => self.parameter(&tag.name, false),
            _ => Err("no helper has this name".into()),
        }
    }

    fn parameter(&self, parameter: &Parameter, may_be_missing: bool) -> Result<Operand> {
        let term = match parameter {
            Parameter::Path(path) => {
                let Place { variable, path } =
                    self.resolve(path).ok_or("the path leads outside the blocks around it")?;
                let names = path.into_iter().map(|name| Term::Text(Text::new(name)));
                let arguments = [Term::Variable(variable)].into_iter().chain(names).map(|term| self.operand(term));
                let function = if may_be_missing { &helpers::PROBE } else { &helpers::MEMBER };
                return Ok(self.call(Function::of(function), arguments.collect()));
            }
            Parameter::Subexpression(inner) => match inner.as_element() {
                TemplateElement::Expression(tag) => return self.expression(tag, true),
                _ => None,
            },
            Parameter::Literal(Json::Null) => Some(Term::Nil),
            Parameter::Literal(Json::Bool(value)) => Some(Term::Bool(*value)),
            Parameter::Literal(Json::String(text)) => Some(Term::Text(Text::new(text.as_str()))),
            Parameter::Literal(Json::Number(number)) => {
                number.as_i64().map(Number::Int).or(number.as_f64().map(Number::Float)).map(Term::Number)
            }
            _ => None,
        };
        Ok(self.operand(term.ok_or(guard::NO_LITERALS)?))
    }

    fn resolve(&self, path: &Path) -> Option<Place> {
        let (segments, written) = match path {
            Path::Local((_, name, _)) if name == "root" => return Some(self.scopes[0].context.clone()),
            Path::Local((up, name, _)) => {
                let scope = self.scopes.iter().rev().skip(*up).find(|scope| scope.iterates)?;
                return helpers::ENTRY
                    .contains(&name.as_str())
                    .then(|| Place { path: vec![name.clone()], ..scope.context });
            }
            Path::Relative(relative) => relative,
        };
        let names: Vec<_> = (segments.iter())
            .filter_map(|segment| if let PathSeg::Named(name) = segment { Some(name.clone()) } else { None })
            .collect();
        let explicit = ["this.", "this/", ".", "@"].iter().any(|prefix| written.starts_with(prefix));
        let mut declared = self.scopes.iter().rev().flat_map(|scope| &scope.names);
        let (start, rest) = match declared.find(|(name, _)| !explicit && names.first() == Some(name)) {
            Some((_, place)) => (place, &names[1..]),
            None if written.starts_with("@root") => (&self.scopes[0].context, &names[..]),
            None => (&self.scopes.iter().rev().nth(segments.len() - names.len())?.context, &names[..]),
        };
        Some(Place { variable: start.variable, path: [&start.path, rest].concat() })
    }

    fn operand(&self, term: Term) -> Operand {
        Operand { term, fields: Vec::new(), position: self.position }
    }

    fn call(&self, function: Function, arguments: Vec<Operand>) -> Operand {
        self.operand(Term::Pipeline(Box::new(self.pipeline(function, arguments, None))))
    }

    fn pipeline(&self, function: Function, arguments: Vec<Operand>, binds: Option<Variable>) -> Pipeline {
        let commands = vec![Command { head: self.operand(Term::Function(function)), arguments }];
        Pipeline { binds: binds.into_iter().collect(), assigns: false, commands, position: self.position }
    }
}

const NO_HASH: &str = "helpers take no name=value arguments";

impl Scope {
    fn new(variable: Variable, tag: &HelperTemplate, iterates: bool) -> Self {
        let part = |name: &str| Place { variable, path: iterates.then(|| name.into()).into_iter().collect() };
        let declared = match &tag.block_param {
            Some(BlockParam::Single(value)) => vec![(value, "value")],
            Some(BlockParam::Pair((value, key))) => vec![(value, "value"), (key, "key")],
            _ => Vec::new(),
        };
        let names = declared.into_iter().filter_map(|(name, of)| Some((name.as_name()?.into(), part(of))));
        Self { context: part("value"), names: names.collect(), iterates }
    }
}
